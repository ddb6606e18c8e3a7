import { readFileSync } from 'node:fs';
import * as dnsPacket from 'dns-packet';

const fixture = (name) => new URL(`../fixtures/conformance/${name}`, import.meta.url);

export const CONFORMANCE_FILE = fixture('cluster.json').pathname;
export const CONFORMANCE_OBJECTS = JSON.parse(readFileSync(CONFORMANCE_FILE, 'utf8')).items;
export const CONFORMANCE_CASES = readFileSync(fixture('cases.tsv'), 'utf8')
  .trim()
  .split('\n')
  .slice(1)
  .map((line) => line.split('\t'))
  .map(([about, name, type, rcode, answers]) => ({ about, name, type, expected: `${rcode} ${answers}` }));

export const opt = (fields = {}) => ({ type: 'OPT', name: '.', udpPayloadSize: 1232, ...fields });

/** Tests write and read messages with dns-packet, so that the product's own code does not check itself. */
export function queryBytes(name, type = 'A', fields = {}) {
  const questions = [{ name, type: type === 'HTTPS' ? 'UNKNOWN_65' : type }];
  return dnsPacket.encode({
    type: 'query',
    id: 0,
    flags: dnsPacket.RECURSION_DESIRED,
    questions,
    additionals: [opt()],
    ...fields,
  });
}

function dataText({ type, data }) {
  if (type === 'SRV') return `${data.port} ${data.target}`;
  return type === 'SOA' ? '*' : String(data);
}

/** A decoded reply, with `text` (its rcode and sorted answers), `chain` (its answers in order) and `errors`. */
export function readReply(bytes) {
  const packet = dnsPacket.decode(Buffer.from(bytes));
  const chain = packet.answers.map((record) => `${record.type} ${dataText(record)}`);
  const errors = (packet.additionals.find(({ type }) => type === 'OPT')?.options ?? [])
    .filter(({ code }) => code === 15)
    .map(({ data }) => `${data.readUInt16BE(0)} ${data.subarray(2)}`)
    .join('\n');
  return {
    ...packet,
    size: bytes.length,
    chain,
    errors,
    text: `${packet.rcode} ${chain.toSorted().join(' | ') || '-'}`,
  };
}

/** Reads a table of `about ; home ; name ; type ; rcode and answers`, where `-` is no home. */
export function casesIn(table) {
  return table
    .trim()
    .split('\n')
    .map((line) => line.split(';').map((cell) => cell.trim()))
    .map(([about, home, name, type, expected]) => ({
      about,
      home: home === '-' ? undefined : home,
      name,
      type,
      expected,
    }));
}
