import { z } from 'zod';
import { DURATION_PATTERN, parseDuration } from '../base/time.ts';
import { canonicalAddress, isLoopbackHost } from '../dns/address.ts';
import { isDomain, LABEL_PATTERN, tidyDomain } from '../dns/name.ts';

export const API_VERSION = 'kubedoh/v1alpha1';

export const MAX_DOMAINS = 16;
/** This leaves room for `ns.dns.` and `hostmaster.` in front, and for a cluster id under the fleet domain. */
const MAX_DOMAIN_LENGTH = 160;
export const MAX_TTL = 86_400;

/** These labels mean something else directly under the fleet domain. */
const RESERVED_CLUSTER_IDS: readonly string[] = ['svc', 'pod', 'lb', 'app', 'dns', 'dns-version'];

export const POD_MODES = ['verified', 'insecure', 'disabled'] as const;
export const ROUTABLE = ['pods', 'services'] as const;

export const label = z
  .string()
  .regex(LABEL_PATTERN, 'must be one DNS label: up to 63 lower-case letters, digits and inner dashes');

export const labelGlob = z
  .string()
  .regex(/^[-a-z0-9*]{1,63}$/, 'must be a name or a pattern, such as payments or pay-*');

/** The highest value of a priority or a weight. */
export const MAX_RANK = 1_000_000;
export const rank = z.int().min(0).max(MAX_RANK);
export const ttlSeconds = z.int().min(0).max(MAX_TTL);

/** Builds the schema of an object, and so decides what becomes of its unknown fields. */
export type ObjectOf = typeof z.strictObject;

export const clusterId = label.refine(
  (id) => !RESERVED_CLUSTER_IDS.includes(id),
  `is reserved: a cluster id cannot be ${RESERVED_CLUSTER_IDS.join(', ')}`,
);

export const clusterDomain = z
  .string()
  .overwrite(tidyDomain)
  .max(MAX_DOMAIN_LENGTH)
  .refine(isDomain, 'must be a domain name, such as example.com');

export const webUrl = z
  .string()
  .max(2048)
  .refine((text) => /^https?:\/\//i.test(text) && URL.canParse(text), {
    error: 'must be a URL, such as https://dns.example.com',
    abort: true,
  });

export const secureUrl = webUrl.refine((text) => {
  const { protocol, hostname } = new URL(text);
  return protocol === 'https:' || isLoopbackHost(hostname);
}, 'must use https: plain http is for loopback only');

export function duration(least: string, most: string): z.ZodString {
  const error = 'must be a duration with its unit, such as 15s, 5m or 90d';
  return z
    .string({ error })
    .regex(DURATION_PATTERN, { error, abort: true })
    .refine(
      (text) => parseDuration(text) >= parseDuration(least) && parseDuration(text) <= parseDuration(most),
      `must be from ${least} to ${most}`,
    );
}

/** The name of a zone or a region. */
export const placeName = z
  .string()
  .max(253)
  .regex(/[a-z0-9]/i, 'must hold a letter or digit');

const DNS_PORT = 53;

/** Reads `IP`, `IP:PORT` or `[IP]:PORT`. A link-local address may name its interface, as in `fe80::1%eth0`. */
export function parseServerAddress(text: string): { address: string; port: number } | undefined {
  const withPort = /^\[(.+)\](?::(\d{1,5}))?$/.exec(text) ?? /^([^:]+):(\d{1,5})$/.exec(text);
  const [, host = '', scope = ''] = /^([^%]+)(%[-\w.]+)?$/.exec(withPort?.[1] ?? text) ?? [];
  const address = canonicalAddress(host);
  const port = Number(withPort?.[2] ?? DNS_PORT);
  if (!address || port < 1 || port > 65_535) return undefined;
  return { address: address + scope, port };
}

export const serverAddress = z
  .string()
  .refine(parseServerAddress, 'must be IP or IP:PORT, such as 10.0.0.2 or [fd00::2]:53');

/** Only an admin is shown a URL whole. The others get asterisks in place of any secret. */
export function isMasked(url: string | undefined): boolean {
  return url?.includes('***') ?? false;
}

/** A URL may be given with or without a final slash, and a path is added to it with one of its own. */
export function withoutFinalSlash(url: string): string {
  return url.replace(/\/+$/, '');
}
