import type { ClientInfo } from '../api/admin.ts';
import { shellWord } from '../base/quoting.ts';
import { bracketed, canonicalAddress, unbracketed } from '../dns/address.ts';
import type { Role } from '../snapshot/catalog.ts';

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
  /** The role of `token`, if the Worker has been asked for it. */
  tokenRole?: TokenRole | undefined;
  /** The namespaces that `token` is limited to, if it is. */
  tokenNamespaces?: string[] | undefined;
  /** The name that a command asks for. curl also takes a port and a path after it, or a whole URL. */
  name?: string | undefined;
}

export interface SetupInput extends SetupRequest {
  /** The DoH URL, with its token if it needs one. */
  url: URL;
  forwarder: string;
  /** The name to expect in the certificate, if it lacks the URL's host. */
  tlsName: string | undefined;
}

export interface Setup {
  text: string;
  /** This client's traps. */
  warnings: string[];
  /** What keeps the set-up from working as it stands. */
  obstacles?: string[];
}

/** Gives the name that was asked for, or else one that every cluster has. */
export function exampleName({ info, name }: Pick<SetupRequest, 'info' | 'name'>): string {
  const { clusters, home, fleetDomain } = info;
  return name || `kubernetes.default.svc.${home ?? clusters[0]?.id ?? 'CLUSTER'}.${fleetDomain}`;
}

/** Reads an IP address, with or without a port, as `ADDRESS:PORT`. */
export function forwarderIn(text: string): string | undefined {
  const [, host = text, port = '53'] = canonicalAddress(text) ? [] : (/^(.+):(\d{1,5})$/.exec(text) ?? []);
  const address = canonicalAddress(unbracketed(host));
  return address && Number(port) <= 65_535 ? `${bracketed(address)}:${port}` : undefined;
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

/** Writes a shell command that stores the lines as they are. */
export function writeFile(path: string, lines: string[]): string {
  return [`cat > ${shellWord(path)} <<'END OF FILE'`, ...lines, 'END OF FILE'].join('\n');
}

/** The Worker names the role of a token that may ask questions, and only refuses any other. */
export type TokenRole = Role | 'push or metrics';
