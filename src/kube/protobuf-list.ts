// Reads a list in Kubernetes' protobuf encoding while it arrives, so that only one object is in memory at a time.

import { PbfReader } from 'pbf';
import { Transient } from '../node/http.ts';

export const PROTOBUF = 'application/vnd.kubernetes.protobuf';

const MAGIC = 'k8s\0';
/** These numbers are those of `runtime.Unknown`, of any list, and of `ListMeta`, in Kubernetes' generated.proto files. */
const ENVELOPE = { list: 2 };
const LIST = { metadata: 1, item: 2 };
const LIST_METADATA = { resourceVersion: 2, continue: 3 };
const LENGTH_DELIMITED = 2;
/** A field starts with one byte of tag, and a length of at most ten. */
const MAX_HEADER_BYTES = 11;
/** etcd stores no object of over 1.5 MiB, unless it is told to. */
const MAX_OBJECT_BYTES = 16 * 1024 * 1024;

function unreadable(): Transient {
  return new Transient('the API server sent a list that is cut off, or is not protobuf');
}

/** Takes fields from a stream. Every field of the envelope and of the list has a length. */
class FieldStream {
  /** This counts the bytes that have been taken. */
  position = 0;
  readonly #chunks: AsyncIterator<Buffer>;
  #buffered: Buffer = Buffer.alloc(0);

  constructor(stream: AsyncIterable<Buffer>) {
    this.#chunks = stream[Symbol.asyncIterator]();
  }

  async header(): Promise<{ field: number; length: number }> {
    await this.#fill(MAX_HEADER_BYTES);
    const reader = new PbfReader(this.#buffered);
    const field = reader.nextField();
    if (field === 0 || reader.type !== LENGTH_DELIMITED) throw unreadable();
    const length = reader.readVarint();
    await this.take(reader.pos);
    return { field, length };
  }

  async take(length: number): Promise<Buffer> {
    if (length > MAX_OBJECT_BYTES) throw unreadable();
    await this.#fill(length);
    if (this.#buffered.length < length) throw unreadable();
    const bytes = this.#buffered.subarray(0, length);
    this.#buffered = this.#buffered.subarray(length);
    this.position += length;
    return bytes;
  }

  /** Buffers at least this many bytes, or all that are left. */
  async #fill(length: number): Promise<void> {
    while (this.#buffered.length < length) {
      const { done, value } = await this.#chunks.next();
      if (done) return;
      this.#buffered = Buffer.concat([this.#buffered, value]);
    }
  }
}

/** Gives the version of a whole list, and nothing for one page of a list. */
function versionOfWholeList(metadata: Uint8Array): string | undefined {
  const reader = new PbfReader(metadata);
  let version: string | undefined;
  for (let field = reader.nextField(); field; field = reader.nextField()) {
    if (field === LIST_METADATA.resourceVersion) version = reader.readString();
    else if (field === LIST_METADATA.continue && reader.readString() !== '') return undefined;
  }
  return version;
}

/** Passes each object's bytes to `onItem`, and gives the list's version. It rejects unless the whole list came. */
export async function readProtobufList(
  stream: AsyncIterable<Buffer>,
  onItem: (bytes: Uint8Array) => void,
): Promise<string> {
  const fields = new FieldStream(stream);
  if (String(await fields.take(MAGIC.length)) !== MAGIC) throw unreadable();
  let list = await fields.header();
  while (list.field !== ENVELOPE.list) {
    await fields.take(list.length);
    list = await fields.header();
  }

  const end = fields.position + list.length;
  let version: string | undefined;
  while (fields.position < end) {
    const { field, length } = await fields.header();
    const bytes = await fields.take(length);
    if (field === LIST.item) onItem(bytes);
    if (field === LIST.metadata) version = versionOfWholeList(bytes);
  }
  if (!version || fields.position !== end) throw unreadable();
  return version;
}
