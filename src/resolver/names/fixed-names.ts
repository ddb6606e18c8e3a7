// The names whose answers are fixed: those with which a zone describes itself, and one that a client tests for.

import type { NameRule } from '../context.ts';
import { absent, NO_SUCH_SHAPE } from '../entry.ts';

const KUBERNETES_DNS_VERSION = '1.1.0';
/** KEP-1645 has a DNS specification of its own. */
const CLUSTERSET_DNS_VERSION = '1.0.0';

export const VERSION_NAMES: NameRule = {
  shapes: ['dns-version.<cluster domain>', 'dns-version.clusterset.local', 'dns-version.<fleet domain>'],
  answer({ cluster, context }, { isTooDeep }) {
    if (isTooDeep) return NO_SUCH_SHAPE;
    if (cluster) return { kind: 'records', ttl: cluster.facts.ttl, texts: [KUBERNETES_DNS_VERSION] };
    return { kind: 'records', ttl: context.view.config.sharedTTL, texts: [CLUSTERSET_DNS_VERSION] };
  },
};

export const CLUSTER_DOMAIN_NAMES: NameRule = {
  shapes: ['cluster-domain.<cluster domain>'],
  answer(visit, { isTooDeep }) {
    const { ttl, domains } = visit.requireCluster().facts;
    return isTooDeep ? NO_SUCH_SHAPE : { kind: 'records', ttl, texts: domains };
  },
};

/** dnscrypt-proxy asks for a random name here to see whether a server lies. */
export const DNSCRYPT_PROBE_NAMES: NameRule = {
  shapes: ['<anything>.test.dnscrypt'],
  answer(visit) {
    visit.rule = "dnscrypt-proxy's probe";
    return absent('dnscrypt-proxy drops a server that answers this in any other way');
  },
};
