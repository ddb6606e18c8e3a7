/**
 * These top-level names are not in the root zone. They are those that RFC 6761 and RFC 6762 set aside or list as being
 * in private use, and Kubernetes' own words.
 */
const PRIVATE_TOP_LEVELS: ReadonlySet<string> = new Set([
  ...['example', 'invalid', 'localhost', 'test'],
  ...['local', 'internal', 'intranet', 'private', 'corp', 'home', 'lan'],
  ...['cluster', 'kube', 'kubernetes'],
]);

/** A public top-level domain is made of letters alone or is an IDN, so `k8s` and `prod-eu` cannot be one. */
const TOP_LEVEL_SHAPE = /^([a-z]{2,}|xn--[-a-z0-9]+)$/;
/** Countries register names below short words, as in `co.uk`, `com.au` and `gob.mx`. */
const COUNTRY_REGISTRY_SHAPE = /^[a-z]{2,3}\.[a-z]{2}$/;

/**
 * Whether strangers may own the names directly below a domain. The root zone keeps growing, so this goes by the
 * domain's shape and errs towards yes.
 */
export function mayBePublicSuffix(domain: string): boolean {
  if (PRIVATE_TOP_LEVELS.has(domain)) return false;
  return TOP_LEVEL_SHAPE.test(domain) || COUNTRY_REGISTRY_SHAPE.test(domain);
}
