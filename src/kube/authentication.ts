import { hash } from 'node:crypto';
import { validateHeaderValue } from 'node:http';
import { isIP } from 'node:net';
import { checkServerIdentity, createSecureContext } from 'node:tls';
import { Failure, messageOf, UsageError } from '../base/errors.ts';
import { readText } from '../node/files.ts';
import type { SendOptions } from '../node/http.ts';
import type { Log } from '../node/terminal.ts';
import type { KubeContext } from './context.ts';
import { basicAuthorization, type CredentialSource, type KubeCredential } from './credential.ts';
import { pluginCredentials } from './exec-plugin.ts';
import { readPem, type UserEntry } from './kubeconfig-file.ts';
import { oidcCredentials } from './oidc.ts';

/** This is what one request needs to be trusted by the API server, and to trust it. */
export interface Authentication {
  options: SendOptions;
  /** Drops the credential after a 401, so that the next request gets another. It is absent if there can be no other. */
  renew?: (() => void) | undefined;
}

export type Authenticator = (signal?: AbortSignal) => Promise<Authentication>;

/** OpenSSL allows no longer session context. */
const SESSION_CONTEXT_LENGTH = 32;
const NO_CREDENTIALS: CredentialSource = { get: async () => ({}) };

async function tokenOf({ token, tokenFile }: UserEntry): Promise<string | undefined> {
  if (!tokenFile) return token;
  try {
    return (await readText(tokenFile)).trim() || token;
  } catch (error) {
    if (token) return token;
    throw error;
  }
}

/** Reads the credentials that a user's entry holds or points to. Files are read each time, as they may be rotated. */
async function writtenCredential(user: UserEntry): Promise<KubeCredential> {
  const token = await tokenOf(user);
  const basic = user.username && basicAuthorization(user.username, user.password);
  const cert = await readPem(user['client-certificate-data'], user['client-certificate']);
  const key = cert && (await readPem(user['client-key-data'], user['client-key']));
  return { authorization: token ? `Bearer ${token}` : basic, cert, key };
}

function credentialSourceOf(context: KubeContext, log: Log): CredentialSource {
  const { server, cluster, user } = context;
  // Like kubectl, this sends no credentials in the clear.
  if (server.protocol === 'http:') return NO_CREDENTIALS;

  const provider = user['auth-provider']?.name;
  if (provider && provider !== 'oidc') {
    throw new UsageError(
      `context ${context.name} has the auth-provider ${provider}, which kubectl does not support either: use an exec plugin, such as gke-gcloud-auth-plugin or kubelogin`,
    );
  }
  if (provider) return oidcCredentials(context, log);

  const hasWrittenCredential =
    user.token || user.tokenFile || user.username || user['client-certificate'] || user['client-certificate-data'];
  if (user.exec && !hasWrittenCredential) return pluginCredentials(user.exec, cluster, log);
  return { get: () => writtenCredential(user) };
}

/** A header's name cannot hold every character that a key may, so the API server reads it percent-encoded. */
function extraHeaderName(key: string): string {
  const encoded = encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29');
  return `impersonate-extra-${encoded}`;
}

function headersOf({ name, user }: KubeContext, { authorization }: KubeCredential): Record<string, string | string[]> {
  const wanted: Record<string, string | string[] | undefined> = {
    authorization,
    'impersonate-user': user.as,
    'impersonate-uid': user['as-uid'],
    'impersonate-group': user['as-groups'],
  };
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {})) wanted[extraHeaderName(key)] = values;

  // Node writes each character of a header as one byte, and the API server reads UTF-8.
  const asBytes = (value: string): string => Buffer.from(value).toString('latin1');
  const headers: Record<string, string | string[]> = {};
  for (const [header, value] of Object.entries(wanted)) {
    if (!value?.length) continue;
    headers[header] = Array.isArray(value) ? value.map(asBytes) : asBytes(value);
    try {
      validateHeaderValue(header, String(headers[header]));
    } catch {
      throw new Failure(`context ${name} puts a line break or control character in the ${header} header: remove it`);
    }
  }
  return headers;
}

function serverNameOptions(name: string | undefined): SendOptions {
  if (!name) return {};
  if (!isIP(name)) return { servername: name };
  return {
    // TLS lets a client send only a host name, but a certificate can be checked against an address too.
    checkServerIdentity: (_, certificate) => checkServerIdentity(name, certificate),
    // Node's pool does not compare that check, so this keeps it from reusing a connection that passed another.
    sessionIdContext: hash('sha256', name).slice(0, SESSION_CONTEXT_LENGTH),
  };
}

/** Node pools connections by these options, so a renewed certificate always gets a new connection. */
async function tlsOptionsOf(
  { name, server, cluster }: KubeContext,
  { cert, key }: KubeCredential,
): Promise<SendOptions> {
  if (server.protocol !== 'https:') return {};
  try {
    if (cert) createSecureContext({ cert, key });
  } catch (error) {
    throw new Failure(
      `context ${name} needs a PEM client certificate and the key that goes with it: ${messageOf(error)}`,
    );
  }
  return {
    cert,
    key,
    ca: await readPem(cluster['certificate-authority-data'], cluster['certificate-authority']),
    rejectUnauthorized: !cluster['insecure-skip-tls-verify'],
    ...serverNameOptions(cluster['tls-server-name']),
  };
}

export function authenticatorFor(context: KubeContext, log: Log): Authenticator {
  const { get, forget } = credentialSourceOf(context, log);
  return async (signal) => {
    const credential = await get(signal);
    const tls = await tlsOptionsOf(context, credential);
    return {
      options: { ...tls, headers: headersOf(context, credential), proxyUrl: context.cluster['proxy-url'] },
      renew: forget && (() => forget(credential)),
    };
  };
}
