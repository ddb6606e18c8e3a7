import type { JSONWebKeySet } from 'jose';
import { z } from 'zod';
import { Failure, messageOf } from '../base/errors.ts';
import { secureUrl, withoutFinalSlash } from '../config/fields.ts';
import { whyUnfetchable } from '../config/urls.ts';
import { bodyOf, send } from '../node/http.ts';

export const DISCOVERY_PATH = '/.well-known/openid-configuration';
export const API_SERVER_KEYS_PATH = '/openid/v1/jwks';

const PEER = 'the issuer';
const CERTIFICATE_HINT = 'Name the certificate that signed it in NODE_EXTRA_CA_CERTS';
const SILENCE_MS = 20_000;
const MAX_DISCOVERY_BYTES = 1024 * 1024;
const IN_CLUSTER_NAME = /^kubernetes(\.default(\.svc(\..*)?)?)?$/;

const discoveryDocument = z.object({ issuer: z.string(), jwks_uri: z.url() });
export type Discovery = z.infer<typeof discoveryDocument>;

function noPublicUrl(cause: string): Failure {
  return new Failure(`found no public URL for the cluster's keys: ${cause}. Leave out --jwks-uri to print the keys`);
}

/** Asks with no credentials, as the Worker will. */
async function fetchText(url: URL): Promise<string> {
  const response = await send(PEER, url, { timeout: SILENCE_MS, certificateHint: CERTIFICATE_HINT });
  const body = await bodyOf(PEER, response, MAX_DISCOVERY_BYTES);
  if (response.statusCode !== 200) throw new Failure(`${url.href} answered HTTP ${response.statusCode}`);
  return body.toString();
}

export async function fetchKeys(url: string): Promise<JSONWebKeySet> {
  return JSON.parse(await fetchText(new URL(secureUrl.parse(url))));
}

async function askIssuer(issuer: string): Promise<Discovery> {
  const url = new URL(withoutFinalSlash(issuer) + DISCOVERY_PATH);
  const text = await fetchText(url);
  try {
    return discoveryDocument.extend({ issuer: z.literal(issuer) }).parse(JSON.parse(text));
  } catch {
    throw new Failure(`${url.href} is not the OpenID configuration of ${issuer}`);
  }
}

/** Finds where anyone can fetch a cluster's signing keys, given what its API server at `server` says of them. */
export async function publicKeysUrl({ issuer, jwks_uri: advertised }: Discovery, server: string): Promise<string> {
  // An API server advertises its own address, unless --service-account-jwks-uri tells it of a better one.
  const advertisedUrl = URL.parse(advertised);
  if (advertisedUrl && advertisedUrl.pathname !== API_SERVER_KEYS_PATH) return advertised;

  const isUrl = URL.canParse(issuer) && secureUrl.safeParse(issuer).success;
  if (!isUrl) throw noPublicUrl(`its issuer, ${issuer}, is not an https URL`);
  if (IN_CLUSTER_NAME.test(new URL(issuer).hostname)) {
    throw noPublicUrl(`its issuer, ${issuer}, can be reached only from inside the cluster`);
  }

  const { jwks_uri: published } = await askIssuer(issuer).catch((error) => {
    throw noPublicUrl(messageOf(error));
  });
  const { origin, hostname } = new URL(published);
  const isApiServer = origin === new URL(server).origin || (published === advertised && whyUnfetchable(hostname));
  if (isApiServer) throw noPublicUrl(`its issuer gives only the API server's own address, ${origin}`);
  return published;
}
