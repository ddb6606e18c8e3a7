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
