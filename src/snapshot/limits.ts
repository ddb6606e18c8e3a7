/** A bucket is split above this size, which is small enough to parse in a cold query and large enough to spare KV writes. */
export const TARGET_SHARD_BYTES = 32 * 1024;
export const MAX_SHARD_BYTES = 256 * 1024;
/** A snapshot may be about ten times that of a cluster at Kubernetes' own limits. */
export const MAX_SNAPSHOT_BYTES = 128 * 1024 * 1024;
export const MAX_SHARDS = 8192;
export const MAX_MANIFEST_BYTES = 512 * 1024;
/** All shards of a bucket are in memory at once when a name in it is asked for. */
export const MAX_BUCKET_SHARDS = 16;

/**
 * The exporter keeps a cluster's rows within this. Two neighbouring buckets always hold more than `TARGET_SHARD_BYTES`,
 * so the snapshot is then within its limits on bytes and shards, and its buckets take under 370 KiB of the manifest.
 */
export const MAX_CLUSTER_ROW_BYTES = 120 * 1024 * 1024;
export const MAX_NAMESPACE_ROW_BYTES = 32 * 1024 * 1024;
/** A row must fit in a shard, even with what the fleet index adds to it. */
export const MAX_ROW_BYTES = 160 * 1024;
/** The warnings have the part of a manifest that its buckets and facts can never need. */
export const MAX_WARNINGS_BYTES = 80 * 1024;
/** A query for a label reads one key for each of its services. */
export const MAX_SERVICES_PER_LABEL = 32;
/** The fleet index keeps this many of one cluster's claims to one label or hostname. */
export const MAX_CLAIMS_PER_CLUSTER = 256;
/** Of those claims to a hostname, one namespace may have this many. */
export const MAX_CLAIMS_PER_NAMESPACE = 64;
/** An object's hostnames multiply with its addresses, so one object could otherwise fill the exporter's memory. */
export const MAX_OBJECT_CLAIM_BYTES = 16 * 1024 * 1024;
/** A claim lists this many of its backends, starting with those of the root. */
export const MAX_BACKENDS = 256;

/** Each hostname of a headless Service makes one more for each of its pods. */
export const MAX_HEADLESS_HOSTNAMES = 32;

/** With `MAX_PORTS`, this keeps any one row within a shard. */
export const ENDPOINTS_PER_ROW = 500;
export const MAX_PORTS = 1000;
export const MAX_OUTSIDE_ADDRESSES = 128;
export const MAX_PLACES = 256;
export const MAX_WARNINGS = 200;
export const MAX_WARNING_LENGTH = 400;

/** The fleet is limited because the catalog lists every cluster, and every isolate reads it whole. */
export const MAX_CLUSTERS = 1000;
