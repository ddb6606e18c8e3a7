import { FLEET } from '../../snapshot/catalog.ts';
import type { FleetFamily, FleetRow } from '../../snapshot/families/family.ts';
import { type Bucket, bucketIndexOf, bucketsOf, type Manifest, shardsIn } from '../../snapshot/manifest.ts';
import { Scope } from '../../snapshot/scope.ts';
import { scopedRows, type Viewer } from '../../snapshot/scoped-rows.ts';
import type { State } from '../state.ts';

/** Each bucket is about 32 KB. Keeping a few spares a name's neighbours from being parsed again. */
const MAX_BUCKETS_KEPT = 64;

/** Reads the fleet index as it is now. Make a new one after any change to the index. */
export class IndexReader {
  /** This rises with each bucket that is parsed, so that a caller can bound its work. */
  bucketsRead = 0;
  readonly #state: State;
  readonly #viewer: Viewer;
  readonly #manifest: Manifest | undefined;
  readonly #kept = new Map<Bucket | undefined, Map<string, unknown[]>>();

  constructor(state: State, scope = Scope.WHOLE_FLEET) {
    this.#viewer = { scope, config: state.get('config'), clusters: state.all('cluster'), now: state.clock.now() };
    this.#state = state;
    this.#manifest = state.blobs.manifest(FLEET, state.get('meta').fleet?.manifest);
  }

  /** A family with no rows has one empty bucket. */
  buckets(family: FleetFamily): Bucket[] {
    const buckets = bucketsOf(this.#manifest, family.name);
    return buckets.length > 0 ? buckets : [[0]];
  }

  rowsIn<Row extends FleetRow>(bucket: Bucket | undefined): Map<string, Row[]> {
    let rowsByKey = this.#kept.get(bucket);
    if (!rowsByKey) {
      if (this.#kept.size >= MAX_BUCKETS_KEPT) this.#kept.clear();
      rowsByKey = this.#state.blobs.entries(FLEET, shardsIn(bucket));
      this.#kept.set(bucket, rowsByKey);
      this.bucketsRead++;
    }
    return rowsByKey as Map<string, Row[]>;
  }

  /** Gives those of a key's rows that lie in the reader's scope. */
  rowsAt<Row extends FleetRow>(family: FleetFamily<unknown, Row>, key: string): readonly Row[] {
    const buckets = this.buckets(family);
    const rows = this.rowsIn<Row>(buckets[bucketIndexOf(buckets, key)]).get(key) ?? [];
    return scopedRows(this.#viewer, family, key, rows);
  }
}
