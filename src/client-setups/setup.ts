import type { ClientInfo } from '../api/admin.ts';

export interface SetupInput {
  info: ClientInfo;
  /** The DoH URL, with its token if it needs one. */
  url: URL;
  /** A certificate that the client must be told to trust. */
  caFile?: string | undefined;
  /** Where the plain DNS forwarder listens, as `ADDRESS:PORT`. */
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

/** Lists the traps that every browser has. */
export function browserWarnings({ info, caFile }: SetupInput, browser: string): string[] {
  const warnings = [`${browser} never sends names under .local: use the names under ${info.fleetDomain}.`];
  if (info.fleetDomain.endsWith('.local')) {
    warnings.push('Your fleetDomain is under .local, so no fleet name will work: change it.');
  }
  if (!info.forwards) {
    warnings.push(
      `No upstream is configured, so public names fail, and ${browser}'s own probe with them: set upstreams.`,
    );
  }
  if (caFile) warnings.push(`Import ${caFile} into the certificates that ${browser} trusts.`);
  return warnings;
}
