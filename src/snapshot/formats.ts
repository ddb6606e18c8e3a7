// Each of these rises only when an earlier release would misread the data. A new field with a default is no such
// change. The Registry's own format is the number of its migrations.

/** The format of the push protocol's requests, and of shards and manifests, which are stored as they are pushed. */
export const PUSH_FORMAT = 1;

/**
 * The format of the catalog, and of how keys are laid out in KV. In format 1 the fleet index held endpoints, and until
 * format 3 each claim to a hostname carried a verdict on its own health.
 */
export const KV_FORMAT = 3;

/** The format of the file that `kubedoh backup` writes. */
export const BACKUP_FORMAT = 2;
/** Format 1 differs only in lacking fields, so its records are read as they are. */
export const READABLE_BACKUP_FORMATS = [1, BACKUP_FORMAT];
