import { unique } from '../../base/lists.ts';
import { parseDuration } from '../../base/time.ts';
import type { ExporterConfig } from '../../config/exporter.ts';
import { ttlSeconds, withoutFinalSlash } from '../../config/fields.ts';
import { storedProbe } from '../../config/probe.ts';
import { canonicalAddress } from '../../dns/address.ts';
import { isClaimable } from '../../dns/hostname.ts';
import { tidyDomain } from '../../dns/name.ts';
import { canonicalValue } from '../../dns/zone-values.ts';
import type { KubeObject } from '../../kube/watch-stream.ts';
import { HEALTH_MODES, type HostRow } from '../../snapshot/families/hostnames.ts';
import { MAX_OUTSIDE_ADDRESSES } from '../../snapshot/limits.ts';
import {
  annotationReader,
  HEALTH,
  HOSTNAME,
  IGNORE,
  readAnnotations,
  readChoice,
  readFlag,
} from '../kinds/annotations.ts';
import { capped, createdAt, quoted } from '../kinds/fields.ts';
import type { Trimmed, Warn } from '../kinds/kind.ts';
import { type ProviderSetting, type Steering, withProviderSteering } from './provider-steering.ts';

/** If an object has an annotation under both prefixes, the first wins. */
const PREFIXES = ['external-dns.kubernetes.io/', 'external-dns.alpha.kubernetes.io/'];
const COREDNS_HOSTNAME = 'coredns.io/hostname';
const IGNORE_LABEL = 'k8s-gateway.dns/ignore';
const OUR_CONTROLLER = 'dns-controller';

const TTL_FORM = `seconds or a duration such as 5m, up to ${ttlSeconds.maxValue} seconds`;

const NAME_SOURCES = ['defined-hosts-only', 'annotation-only'] as const;

/** What an object's metadata says about its claims. Whatever it does not say is left out, to save memory. */
export interface HostAnnotations extends Steering, Pick<HostRow, 'since' | 'ttl' | 'health' | 'drained' | 'probe'> {
  hostnames?: string[];
  internalHostnames?: string[];
  /** These addresses and names replace the object's own. The list is never empty. */
  targets?: string[];
  /** This limits the object to the hosts in its spec, or to those in its annotations. */
  nameSource?: (typeof NAME_SOURCES)[number];
}

/** Gives the full name under which an object has one of external-dns's annotations, if it has it. */
export function externalDnsKey({ metadata }: KubeObject, name: string, config: ExporterConfig): string | undefined {
  return prefixesOf(config)
    .map((prefix) => prefix + name)
    .find((key) => metadata.annotations?.[key] !== undefined);
}

function prefixesOf({ annotationPrefix }: ExporterConfig): string[] {
  return annotationPrefix ? [`${withoutFinalSlash(annotationPrefix)}/`] : PREFIXES;
}

/**
 * Reads the annotations that bear on hostnames. A bad one is skipped with a warning, and the rest still count.
 * `nameSourceKey` is the annotation that this kind has for choosing between its spec's hosts and its annotated ones.
 */
export function readHostAnnotations(
  object: KubeObject,
  warn: Warn,
  config: ExporterConfig,
  nameSourceKey?: 'ingress-hostname-source' | 'gateway-hostname-source',
): HostAnnotations | 'ignored' {
  if (isIgnored(object, warn, config)) return 'ignored';
  const read = annotationReader(object, warn);
  const keyOf = (name: string): string | undefined => externalDnsKey(object, name, config);
  const list = (key: string | undefined): string[] => (key && read(key, 'a list with commas', splitAtCommas)) || [];
  const ttlKey = keyOf('ttl');
  const sourceKey = nameSourceKey && keyOf(nameSourceKey);
  const { policy, priority, weight, drained, probe } = readAnnotations(object, warn) ?? {};

  const all = {
    hostnames: readHostnames([keyOf('hostname'), HOSTNAME, COREDNS_HOSTNAME].flatMap(list), warn),
    internalHostnames: readHostnames(list(keyOf('internal-hostname')), warn),
    targets: readTargets(list(keyOf('target')), warn),
    nameSource: sourceKey && readChoice(read, sourceKey, NAME_SOURCES),
    health: readChoice(read, HEALTH, HEALTH_MODES),
    // To external-dns, a TTL of 0 means that none is set.
    ttl: (ttlKey && read(ttlKey, TTL_FORM, parseTtl)) || undefined,
    ...withProviderSteering({ policy, priority, weight }, providerSettings(object, config), warn),
    drained,
    probe,
  };
  const given = Object.entries(all).filter(([, value]) =>
    Array.isArray(value) ? value.length > 0 : value !== undefined,
  );
  return { since: createdAt(object), ...Object.fromEntries(given) };
}

/** Gives all of an object's annotations that are meant for external-dns or k8gb, which may steer its traffic. */
function providerSettings({ metadata }: KubeObject, config: ExporterConfig): ProviderSetting[] {
  const annotations = Object.entries(metadata.annotations ?? {});
  return [...prefixesOf(config), 'k8gb.io/'].flatMap((prefix) =>
    annotations
      .filter(([key]) => key.startsWith(prefix))
      .map(([key, value]) => ({ name: key.slice(prefix.length), title: `the annotation ${key}`, value })),
  );
}

function isIgnored(object: KubeObject, warn: Warn, config: ExporterConfig): boolean {
  const { labels, annotations } = object.metadata;
  const controllerKey = externalDnsKey(object, 'controller', config);
  if (controllerKey && String(annotations?.[controllerKey]).trim() !== OUR_CONTROLLER) return true;
  return String(labels?.[IGNORE_LABEL]) === 'true' || readFlag(annotationReader(object, warn), IGNORE) === true;
}

function splitAtCommas(text: string): string[] {
  return text.split(',').map((item) => item.trim());
}

function parseTtl(text: string): number | undefined {
  const seconds = /^\d+$/.test(text) ? Number(text) : Math.floor(parseDuration(text) / 1000);
  return ttlSeconds.safeParse(seconds).data;
}

/** Gives the hostnames and wildcards that can be claimed, tidied and in order. An empty text is no name. */
export function readHostnames(texts: readonly (string | null | undefined)[], warn: Warn): string[] {
  const names = texts.flatMap((given) => {
    if (!given) return [];
    const name = tidyDomain(given.trim());
    if (isClaimable(name)) return name;
    warn(`the host ${quoted(given)} is not a DNS name or a wildcard such as *.example.com, and is left out`);
    return [];
  });
  return unique(names).sort();
}

/** Gives an object's hostnames: those that its spec defines, those in its annotations, or both. */
export function chosenHostnames(
  { hostnames = [], nameSource }: HostAnnotations,
  readDefined: () => string[],
): string[] {
  if (nameSource === 'annotation-only') return hostnames;
  return nameSource === 'defined-hosts-only' ? readDefined() : unique([...readDefined(), ...hostnames]).sort();
}

/** Gives addresses and the names of load balancers in their stored form, and in order. An empty text is no target. */
export function readTargets(texts: readonly (string | null | undefined)[], warn: Warn): string[] {
  const targets = texts.flatMap((given) => {
    if (!given) return [];
    // No top-level domain is a number, so `10.0.0.256` is a mistyped address.
    const looksLikeAddress = /(^|\.)\d+\.?$/.test(given);
    const target = canonicalAddress(given) ?? (looksLikeAddress ? undefined : canonicalValue('CNAME', given));
    if (!target) warn(`the target ${quoted(given)} is neither an IP address nor a DNS name, and is left out`);
    return target ?? [];
  });
  return capped(unique(targets).sort(), MAX_OUTSIDE_ADDRESSES, 'targets', warn);
}

/**
 * Gives the part of a claim that comes from an object's metadata. Only a web server has a `defaultProbe`, because a
 * bare connection can make others, such as MySQL, block the host.
 *
 * @example
 * emitClaim(output, hostname, { ...claimOf('Ingress', ingress, annotations), values, backends });
 */
export function claimOf(
  kindName: string,
  { key, namespace }: Pick<Trimmed<unknown>, 'key' | 'namespace'>,
  { since, health, ttl, policy, priority, weight, set, drained, probe }: HostAnnotations,
  defaultProbe?: string,
): Omit<HostRow, 'values'> {
  return {
    namespace,
    object: `${kindName} ${key}`,
    kind: kindName,
    since,
    health,
    ttl,
    policy,
    priority,
    weight,
    set,
    drained,
    probe: storedProbe(probe ?? defaultProbe),
  };
}
