// These are the folders of a data directory. docs/formats.md describes them.

/** A server on its own keeps both stores here. */
export const STORE_FOLDER = 'store';
/** A server that shares a bucket keeps its working copies here. */
export const CLUSTER_FOLDER = 'cluster';

/** These lie inside either of the above. */
export const REGISTRY_FOLDER = 'do';
export const KV_FOLDER = 'kv';
/** KV keeps its large values as files, in this folder of its own. */
export const KV_BLOBS_FOLDER = 'blobs';
