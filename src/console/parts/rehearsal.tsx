import type { VNode } from 'preact';
import type { RehearsedName } from '../../api/rehearsal.ts';
import { endpointsText, moveText, readRehearsal, rehearsalSummary } from '../../api/rehearsal-text.ts';
import { call } from '../api.ts';
import type { Load } from '../use-load.ts';
import { useLoad } from '../use-load.ts';
import { Capped } from './capped.tsx';
import { Badge } from './layout.tsx';

const NAMES_AT_FIRST = 5;
/** A dialog must open promptly, so it stops here. The command line has them all. */
const MAX_NAMES = 2000;
/** A rehearsal costs the Registry far more than a page does. */
const REFRESH_MS = 60_000;

export function useRehearsal(cluster: string, name: string | undefined, isWanted: boolean): Load<Rehearsal | null> {
  const load = async (): Promise<Rehearsal | null> =>
    isWanted ? readRehearsal(call, { cluster, action: 'drain', name }, MAX_NAMES) : null;
  return useLoad([cluster, name], load, REFRESH_MS);
}

type Rehearsal = Awaited<ReturnType<typeof readRehearsal>>;

function nameItem(each: RehearsedName): VNode {
  return (
    <>
      <Badge tone={each.isStranded ? 'bad' : 'plain'}>{each.isStranded ? 'stranded' : 'moves'}</Badge>{' '}
      <code>{each.name}</code>
      {`: ${endpointsText(each)}`}
      {each.moves.map((move) => (
        <div class="note">{moveText(move)}</div>
      ))}
    </>
  );
}

/** Shows what a drain would do to the answers. */
export function RehearsedDrain({ rehearsal: { names, isPartial } }: { rehearsal: Rehearsal }): VNode {
  const isRisky = isPartial || names.some(({ isStranded }) => isStranded);
  return (
    <>
      <p class={`notice ${isRisky ? 'bad' : 'plain'}`} role="status">
        {rehearsalSummary(names)}
        {isPartial && ' There are more, which the same command with --dry-run lists.'}
      </p>
      <div class="rehearsal">
        <Capped items={names.map(nameItem)} most={NAMES_AT_FIRST} />
      </div>
    </>
  );
}
