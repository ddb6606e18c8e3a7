import { isWithin, MAX_NAME_LENGTH, parentOf } from './name.ts';

// A hostname is a name that people choose, such as `shop.corp.example`. Its first label may be the wildcard `*`.

/** A query looks for a wildcard at each of a name's parents, so this bounds what one query reads. */
const MAX_WILDCARD_LABELS = 16;

/** Underscores are allowed, because TXT and SRV records have names such as `_dmarc.corp.example`. */
const HOSTNAME_LABEL = /^[a-z0-9_]([-a-z0-9_]{0,61}[a-z0-9_])?$/;

export function isWildcard(name: string): boolean {
  return name.startsWith('*.');
}

/** Whether a name, already in lower case and without its final dot, can be claimed or given records. */
export function isClaimable(name: string): boolean {
  const labels = (isWildcard(name) ? parentOf(name) : name).split('.');
  if (isWildcard(name) && labels.length > MAX_WILDCARD_LABELS) return false;
  return name.length <= MAX_NAME_LENGTH && labels.every((label) => HOSTNAME_LABEL.test(label));
}

/** Gives the names above a name, the nearest first: `a.b.c` gives `b.c` and `c`. */
export function parentsOf(name: string): string[] {
  const parents: string[] = [];
  for (let parent = parentOf(name); parent !== ''; parent = parentOf(parent)) parents.push(parent);
  return parents;
}

/** Gives the wildcards within a zone that could stand for a name, the longest first. */
export function wildcardsOver(name: string, zone: string): string[] {
  // Names such as `_acme-challenge.shop` are for protocols, which must find the real zone's records.
  const belowZone = name.slice(0, -zone.length);
  if (`.${belowZone}`.includes('._')) return [];
  const parents = parentsOf(name).slice(-MAX_WILDCARD_LABELS);
  return parents.filter((parent) => parent.length >= zone.length).map((parent) => `*.${parent}`);
}

import topLevelDomains from 'tlds' with { type: 'json' };

/** This is IANA's list. It has internationalised domains in Unicode, so those are known by their prefix instead. */
const TOP_LEVEL_DOMAINS: ReadonlySet<string> = new Set(topLevelDomains);
const INTERNATIONALISED = /^xn--[^.]+$/;
/** Many countries register names below one of these words, as in `co.uk`, `com.au` and `gob.mx`. */
const COUNTRY_REGISTRY = /^(ac|co|com|edu|go|gob|gov|ne|net|or|org)\.[a-z]{2}$/;

/** Whether strangers may own the names directly below a domain. */
export function mayBePublicSuffix(domain: string): boolean {
  return TOP_LEVEL_DOMAINS.has(domain) || INTERNATIONALISED.test(domain) || COUNTRY_REGISTRY.test(domain);
}

/** AWS names its internal load balancers in this way, and publishes their private addresses. */
const INTERNAL_AWS_BALANCER = /^(dualstack\.)?internal-[^.]+\.[^.]+\.elb\.amazonaws\.com(\.cn)?$/;

/** Whether a name is of use only inside some network. */
export function isInternalName(name: string): boolean {
  return (
    isWithin(name, 'local') ||
    isWithin(name, 'internal') ||
    isWithin(name, 'localhost') ||
    INTERNAL_AWS_BALANCER.test(name)
  );
}
