import type { ClientInfo } from '../api/admin.ts';
import { unbracketed } from '../dns/address.ts';

export interface DohPathParts {
  cluster?: string | undefined;
  namespace?: string | undefined;
  token?: string | undefined;
}

export interface SetupRequest extends DohPathParts {
  info: ClientInfo;
  /** The Worker's URL, as the client reaches it. */
  workerUrl: string;
  /** A certificate that the client must be told to trust. */
  caFile?: string | undefined;
  /** Where the proxy or another forwarder listens, as `ADDRESS:PORT`. Each client has a default. */
  forwarder?: string | undefined;
  /** False leaves `clusterset.local` to another system. */
  clusterset?: boolean;
}

export interface SetupInput extends SetupRequest {
  /** The DoH URL, with its token if it needs one. */
  url: URL;
  forwarder: string;
}

export interface Setup {
  text: string;
  /** This client's traps. */
  warnings: string[];
}

/** Gives a name that every cluster has, for the user to replace. */
export function exampleName({ clusters, home, fleetDomain }: ClientInfo): string {
  return `kubernetes.default.svc.${home ?? clusters[0]?.id ?? 'CLUSTER'}.${fleetDomain}`;
}

export function forwarderParts({ forwarder }: SetupInput): { address: string; port: string } {
  const colon = forwarder.lastIndexOf(':');
  return { address: unbracketed(forwarder.slice(0, colon)), port: forwarder.slice(colon + 1) };
}

/** Lists the traps that every browser has. */
export function browserWarnings({ info, caFile }: SetupInput, browser: string): string[] {
  const warnings = [`${browser} never sends names under .local: use the names under ${info.fleetDomain}.`];
  if (info.fleetDomain.endsWith('.local')) {
    warnings.push('Your fleetDomain is under .local, so no fleet name will work: change it.');
  }
  if (caFile) warnings.push(`Import ${caFile} into the certificates that ${browser} trusts.`);
  return warnings;
}
