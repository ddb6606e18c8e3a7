import type { Credential } from '../../api/registry.ts';
import type { State } from '../state.ts';

/** Names a caller whose credential has been accepted, and says nothing that would let anybody else use it. */
export function actorOf(state: State, credential: Credential): string {
  if (!('tokenHash' in credential)) return credential.subject;
  const token = state.all('token').find(({ hash }) => hash === credential.tokenHash);
  if (!token) return 'KUBEDOH_ADMIN_TOKEN';
  return `${token.name ?? `${token.role} token`} (${token.id})`;
}
