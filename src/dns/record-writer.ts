import { Class, HEADER_BYTES, QUESTION_TAIL_BYTES } from './codes.ts';
import { isCapital, parentOf } from './name.ts';
import type { Query } from './query.ts';
import { writeRecordData } from './record-data.ts';
import type { ResourceRecord } from './reply.ts';
import { WireWriter } from './wire-writer.ts';

/** Writes records after the echoed question. Each method stops at `limit` bytes and says how many it wrote. */
export class RecordWriter extends WireWriter {
  readonly #query: Query;
  #questionShared = false;

  constructor(query: Query) {
    super();
    this.#query = query;
    this.bytes(query.bytes, 0, query.questionEnd);
  }

  inOrder(records: ResourceRecord[], limit: number): number {
    let count = 0;
    while (count < records.length && this.#record(records[count] as ResourceRecord, limit)) count++;
    return count;
  }

  /** Shuffles in place as it goes: the order of an RRset means nothing to whoever else holds it. */
  shuffled(records: ResourceRecord[], limit: number): number {
    for (let count = 0; count < records.length; count++) {
      const pick = count + Math.floor(Math.random() * (records.length - count));
      const record = records[pick] as ResourceRecord;
      records[pick] = records[count] as ResourceRecord;
      records[count] = record;
      if (!this.#record(record, limit)) return count;
    }
    return records.length;
  }

  /** Never writes only some of one name's records, which a client would take for all. */
  wholeNames(records: ResourceRecord[], limit: number): number {
    let keptCount = 0;
    let keptOffset = this.offset;
    for (let index = 0; index < records.length; index++) {
      const record = records[index] as ResourceRecord;
      if (!this.#record(record, limit)) break;
      if (records[index + 1]?.name === record.name) continue;
      keptCount = index + 1;
      keptOffset = this.offset;
    }
    if (keptCount < records.length) this.takeBackTo(keptOffset);
    return keptCount;
  }

  override name(name: string, compress = true): void {
    if (!this.#questionShared) this.#shareQuestion();
    super.name(name, compress);
  }

  /** Lets names point into the question, but only at its lower-case tail, so that targets keep their case. */
  #shareQuestion(): void {
    this.#questionShared = true;
    const { bytes, name, questionEnd } = this.#query;
    let lastCapital = questionEnd - QUESTION_TAIL_BYTES;
    while (lastCapital >= HEADER_BYTES && !isCapital(bytes[lastCapital] as number)) lastCapital--;
    let labelAt = HEADER_BYTES;
    for (let rest = name; rest !== ''; rest = parentOf(rest)) {
      if (labelAt > lastCapital) this.remember(rest, labelAt);
      labelAt += 1 + (bytes[labelAt] as number);
    }
  }

  /** Writes a record and says whether it fits. One that does not is taken back. */
  #record(record: ResourceRecord, limit: number): boolean {
    const start = this.offset;
    if (record.name === this.#query.name && record.name !== '') this.pointer(HEADER_BYTES);
    else this.name(record.name);
    this.u16(record.type);
    this.u16(Class.IN);
    this.u32(record.ttl);
    writeRecordData(this, record);
    if (this.offset <= limit) return true;
    this.takeBackTo(start);
    return false;
  }
}
