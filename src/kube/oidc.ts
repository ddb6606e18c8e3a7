import { realpath, rename, writeFile } from 'node:fs/promises';
import { decodeJwt } from 'jose';
import { z } from 'zod';
import { Failure, messageOf } from '../base/errors.ts';
import { withoutFinalSlash } from '../config/fields.ts';
import { bodyOf, isTransientStatus, type SendOptions, send, Transient } from '../node/http.ts';
import type { Log } from '../node/terminal.ts';
import type { KubeContext } from './context.ts';
import { basicAuthorization, type CredentialSource, cachedCredential, type KubeCredential } from './credential.ts';
import { readKubeconfigDocument, readPem } from './kubeconfig-file.ts';

type Settings = Record<string, string | undefined>;

const PEER = "the kubeconfig's OIDC issuer";
const SILENCE_MS = 30_000;
const MAX_REPLY_BYTES = 1024 * 1024;
/** A token is renewed this long before it expires, so that it does not lapse on its way. */
const EARLY_MS = 10_000;

const discovery = z.object({ token_endpoint: z.url({ protocol: /^https?$/ }) });
const grant = z.object({ id_token: z.string(), refresh_token: z.string().nullish() });

function credentialOf(idToken: string): KubeCredential & { expiresAt: number } {
  try {
    return { authorization: `Bearer ${idToken}`, expiresAt: (decodeJwt(idToken).exp ?? 0) * 1000 - EARLY_MS };
  } catch {
    throw new Failure("the kubeconfig's id-token is not a JWT: log in again");
  }
}

async function askIssuer<Reply>(
  url: string,
  reply: z.ZodType<Reply>,
  options: SendOptions,
  form?: string,
): Promise<Reply> {
  const response = await send(PEER, new URL(url), { ...options, timeout: SILENCE_MS }, form);
  const body = await bodyOf(PEER, response, MAX_REPLY_BYTES);
  const status = response.statusCode ?? 0;
  if (isTransientStatus(status)) throw new Transient(`${PEER} answered HTTP ${status}`, response);
  try {
    return reply.parse(JSON.parse(body.toString()));
  } catch {
    throw new Failure(`${PEER} did not renew the id-token (HTTP ${status}): log in again`);
  }
}

/** Trades the refresh token for new tokens, as RFC 6749, section 6, describes. */
async function renewedTokens(
  settings: Settings,
  signal: AbortSignal | undefined,
): Promise<{ 'id-token': string; 'refresh-token': string }> {
  const {
    'idp-issuer-url': issuer = '',
    'client-id': id,
    'client-secret': secret,
    'refresh-token': refreshToken,
  } = settings;
  if (!/^https?:/.test(issuer) || !URL.canParse(issuer) || !id || !refreshToken) {
    throw new Failure(
      "the kubeconfig's id-token has expired, and renewing it needs idp-issuer-url, client-id and refresh-token: log in again",
    );
  }
  const ca = await readPem(settings['idp-certificate-authority-data'], settings['idp-certificate-authority']);
  const options = { ca, signal, certificateHint: 'Give the certificate that signed it as idp-certificate-authority' };
  const { token_endpoint } = await askIssuer(
    `${withoutFinalSlash(issuer)}/.well-known/openid-configuration`,
    discovery,
    options,
  );

  const form = new URLSearchParams({ grant_type: 'refresh_token', refresh_token: refreshToken });
  const headers: Record<string, string> = { 'content-type': 'application/x-www-form-urlencoded' };
  if (secret) headers.authorization = basicAuthorization(encodeURIComponent(id), encodeURIComponent(secret));
  else form.set('client_id', id);
  const tokens = await askIssuer(token_endpoint, grant, { ...options, method: 'POST', headers }, String(form));
  return { 'id-token': tokens.id_token, 'refresh-token': tokens.refresh_token || refreshToken };
}

/** Many issuers honour a refresh token only once, so the user would be logged out unless the new one were saved. */
async function saveTokens({ path, name }: NonNullable<KubeContext['userSource']>, tokens: Settings): Promise<void> {
  const document = await readKubeconfigDocument(path);
  const users: { name: string }[] = document?.toJS().users ?? [];
  const index = users.findIndex((user) => user.name === name);
  if (!document || index < 0) throw new Failure(`it no longer has the user ${name}`);
  for (const [key, token] of Object.entries(tokens)) {
    document.setIn(['users', index, 'user', 'auth-provider', 'config', key], token);
  }
  const target = await realpath(path);
  const draft = `${target}.${process.pid}.new`;
  await writeFile(draft, document.toString({ lineWidth: 0 }), { mode: 0o600 });
  await rename(draft, target);
}

/** Gets credentials for a user whose `auth-provider` is `oidc`. */
export function oidcCredentials({ user, userSource }: KubeContext, log: Log): CredentialSource {
  const settings: Settings = { ...user['auth-provider']?.config };
  return cachedCredential(async (signal) => {
    const stored = settings['id-token'] && credentialOf(settings['id-token']);
    if (stored && Date.now() < stored.expiresAt) return stored;

    const tokens = await renewedTokens(settings, signal);
    Object.assign(settings, tokens);
    if (userSource) {
      await saveTokens(userSource, tokens).catch((error) => {
        log.warn(`cannot save the renewed tokens in ${userSource.path}: ${messageOf(error)}`);
      });
    }
    return credentialOf(tokens['id-token']);
  });
}
