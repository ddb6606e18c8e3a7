import { Readable } from 'node:stream';
import { PbfWriter } from 'pbf';
import { expect, test } from 'vitest';
import { inBatches } from '../../src/base/lists.ts';
import { readProtobufList } from '../../src/kube/protobuf-list.ts';

const ITEMS = ['first', '', 'x'.repeat(300)];

function message(...fields) {
  const writer = new PbfWriter();
  for (const [field, value] of fields) writer.writeBytesField(field, Buffer.from(value));
  return writer.finish();
}

function encodedList(continueToken = '') {
  const list = message([1, message([2, '42'], [3, continueToken])], ...ITEMS.map((item) => [2, item]));
  return Buffer.concat([Buffer.from('k8s\0'), message([1, message([1, 'v1'], [2, 'PodList'])], [2, list])]);
}

async function read(bytes, chunkSize = 64) {
  const chunks = inBatches([...bytes], chunkSize).map((chunk) => Buffer.from(chunk));
  const items = [];
  const version = await readProtobufList(Readable.from(chunks), (item) => items.push(String(item)));
  return { version, items };
}

test.for([1, 2, 7, 1000])('a list is read whole from chunks of %i bytes', async (size) => {
  expect(await read(encodedList(), size)).toEqual({ version: '42', items: ITEMS });
});

test('a list that is cut off at any byte is refused', async () => {
  const whole = encodedList();
  for (let length = 0; length < whole.length; length++) {
    await expect(read(whole.subarray(0, length))).rejects.toThrow();
  }
});

test.for([
  ['one page of a list', encodedList('token')],
  ['JSON', Buffer.from('{"metadata":{"resourceVersion":"42"},"items":[]}')],
])('%s is refused', async ([, bytes]) => {
  await expect(read(bytes)).rejects.toThrow(/cut off, or is not protobuf/);
});
