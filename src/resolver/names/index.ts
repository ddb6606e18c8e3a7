import type { NameRule } from '../context.ts';
import { BALANCER_NAMES } from './balancers.ts';
import { CLUSTERSET_NAMES } from './clusterset.ts';
import { FEDERATION_NAMES } from './federation.ts';
import { FEDERATION_TARGET_NAMES } from './federation-targets.ts';
import { CLUSTER_DOMAIN_NAMES, DNSCRYPT_PROBE_NAMES, VERSION_NAMES } from './fixed-names.ts';
import { HOST_NAMES } from './hostnames.ts';
import { LABEL_NAMES } from './labels.ts';
import { REVERSE_NAMES } from './reverse.ts';
import { POD_NAMES, SERVICE_NAMES } from './services.ts';

/**
 * Every family of names that kubedoh answers. Each rule lists its shapes in full, and the main one is shown here.
 * Within a zone, the first rule that gives an entry wins.
 */
export const NAME_RULES: NameRule[] = [
  FEDERATION_TARGET_NAMES, // <service>.<namespace>.<federation>.svc[.<zone>][.<region>].<federation domain>
  FEDERATION_NAMES, // <service>.<namespace>.<federation>.svc.<cluster domain>
  SERVICE_NAMES, // <service>.<namespace>.svc.<cluster domain>, with its ports and endpoints
  POD_NAMES, // <address>.<namespace>.pod.<cluster domain>
  CLUSTERSET_NAMES, // <service>.<namespace>.svc.clusterset.local or .svc.<fleet domain>, with its ports and endpoints
  BALANCER_NAMES, // <service>.<namespace>.lb[.<cluster>].<fleet domain>, with its ports
  LABEL_NAMES, // <label>[.<region>].app.<fleet domain>, with its ports
  HOST_NAMES, // <any labels>.<host zone>, and the zone's apex
  VERSION_NAMES, // dns-version.<cluster domain>, .clusterset.local or .<fleet domain>
  CLUSTER_DOMAIN_NAMES, // cluster-domain.<cluster domain>
  REVERSE_NAMES, // <reversed address>.in-addr.arpa or .ip6.arpa
  DNSCRYPT_PROBE_NAMES, // <anything>.test.dnscrypt
];
