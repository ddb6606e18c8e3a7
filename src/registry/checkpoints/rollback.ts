import { unique } from '../../base/lists.ts';
import {
  CATALOG_KEY,
  type CatalogVersion,
  catalogVersion,
  compareVersions,
  datasetsIn,
  parseCatalog,
} from '../../snapshot/catalog.ts';
import { releasing, type State } from '../store/state.ts';

// A Registry goes back in time when its storage is put back from an old copy, or loses the end of its log. It would then
// revive revoked tokens and deny newer names. It cannot tell by itself, but KV and the isolates remember later catalogs.

/** Whether the Registry must recover before it serves a call, or changes KV. */
export function mustRecover(state: State): boolean {
  return !state.find('meta') || state.find('recovery') !== undefined;
}

/** Whether KV's catalog is one that this Registry does not remember writing. */
export function isUnknownCatalog(state: State, text: string | null): boolean {
  const inKv = versionIn(text);
  const attempted = { epoch: state.get('meta').epoch, version: state.get('publishing').attemptedVersion };
  return inKv !== undefined && compareVersions(inKv, attempted) > 0;
}

/** A catalog that is missing or corrupt shows nothing, and the next checkpoint replaces it. */
function versionIn(text: string | null): CatalogVersion | undefined {
  try {
    return catalogVersion.parse(JSON.parse(text ?? ''));
  } catch {
    return undefined;
  }
}

/** Starts a recovery if KV knows better than the Registry. It rejects if KV cannot be read. */
export async function compareWithKv(state: State): Promise<void> {
  const text = await state.platform.kv.get(CATALOG_KEY);
  if (!mustRecover(state) && isUnknownCatalog(state, text)) startRecovery(state, 'KV');
}

/** Starts a recovery if a caller has seen a catalog that the Registry does not remember making. */
export function compareWithCaller(state: State, seen: CatalogVersion | undefined): void {
  if (!seen) return;
  if (!mustRecover(state)) {
    const meta = state.get('meta');
    const order = compareVersions(seen, meta);
    if (order > 0 || (order === 0 && seen.madeAt !== meta.madeAt)) startRecovery(state, 'an isolate');
  }
  if (seen.epoch > (state.find('recovery')?.seenEpoch ?? Infinity)) state.update('recovery', { seenEpoch: seen.epoch });
}

const EPOCH_SPREAD = 60_000;

/**
 * Gives a new epoch, which is the time unless the clock is behind one that is known. The step is then random, because
 * a Registry that has since been lost may have started from the same epoch.
 */
export function epochAfter(state: State, ...known: number[]): number {
  const latest = Math.max(...known, state.find('recovery')?.seenEpoch ?? 0);
  const now = state.clock.now();
  return now > latest ? now : latest + 1 + Math.floor(state.clock.random() * EPOCH_SPREAD);
}

function startRecovery(state: State, witness: string): void {
  const { clock, log, kvSettleMs } = state.platform;
  log('the Registry has gone back in time, and is recovering', new Error(`${witness} has a later catalog`));
  state.create('recovery', '', { readAt: clock.now() + kvSettleMs });
}

/**
 * In the time that it has forgotten, the Registry may have deleted from KV any blob that KV's catalog does not name.
 * Those count as unwritten again, and so do the checkpoints that rest on them.
 */
export function doubtWhatKvHolds(state: State, kvCatalog: string | null): void {
  const { blobs } = state;
  const inKv = checkpointsIn(kvCatalog);
  const datasets = datasetsIn(state.catalog()).map(({ dataset }) => dataset);
  for (const dataset of unique([...datasets, ...state.all('collectionDue').map((due) => due.owner)])) {
    const named = inKv.get(dataset);
    blobs.doubtKv(dataset, new Set(named === undefined ? [] : blobs.keysOf(dataset, named)));

    const checkpoints = state.storedOf(dataset)?.checkpoints ?? [];
    const kept =
      checkpoints[0]?.manifest === named ? checkpoints : checkpoints.filter(({ manifest }) => manifest === named);
    releasing(state, [dataset], () => state.setCheckpoints(dataset, kept));
  }
}

/** Gives the manifest of each dataset's checkpoint in KV's catalog. A missing or corrupt catalog names none. */
function checkpointsIn(text: string | null): Map<string, string | undefined> {
  try {
    const datasets = datasetsIn(parseCatalog(text ?? ''));
    return new Map(datasets.map(({ dataset, stored }) => [dataset, stored.checkpoints[0]?.manifest]));
  } catch {
    return new Map();
  }
}
