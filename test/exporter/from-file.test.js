import { beforeAll, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { readObjectFiles } from '../../src/exporter/from-file.ts';
import { CONFORMANCE_OBJECTS as OBJECTS } from '../support/answers.ts';
import { list, service, snapshotOf } from '../support/objects.ts';
import { tempDir, tempFile } from '../support/processes.ts';
import { startWorker } from '../support/worker.ts';

const JSON_TEXT = JSON.stringify(list(OBJECTS), null, 4);
/** kubectl writes a list's fields in this order. */
const YAML_TEXT = stringify({ apiVersion: 'v1', items: OBJECTS, kind: 'List', metadata: { resourceVersion: '' } });
const typedLists = [...Map.groupBy(OBJECTS, ({ kind }) => kind)].map(([kind, items]) => ({
  kind: `${kind}List`,
  apiVersion: items[0].apiVersion,
  items: items.map(({ kind: _, apiVersion: __, ...rest }) => rest),
}));
const knative = {
  apiVersion: 'serving.knative.dev/v1',
  kind: 'Service',
  metadata: { name: 'web', namespace: 'shop' },
  spec: {},
};
/** Gives the objects, and a ConfigMap whose one string is written as `yaml`. */
const withString = (yaml) => `{kind: ConfigMap, metadata: {name: art}, data: {art: ${yaml}}}\n---\n${YAML_TEXT}`;
const utf16 = (text) => Buffer.from(`\ufeff${text}`, 'utf16le');

test.for([
  ['a JSON List', [JSON_TEXT]],
  ['a YAML List', [YAML_TEXT]],
  ['a BOM', [`\ufeff${JSON_TEXT}`]],
  ['CRLF', [YAML_TEXT.replaceAll('\n', '\r\n')]],
  ['CR alone', [`# a comment\n${YAML_TEXT}`.replaceAll('\n', '\r')]],
  ['UTF-16', [utf16(JSON_TEXT)]],
  ['big-endian UTF-16', [utf16(YAML_TEXT).swap16()]],
  ['YAML documents', [`---\n# a comment\n---\n${OBJECTS.map((object) => stringify(object)).join('---\n')}---\n`]],
  ['JSON documents', [typedLists.map((each) => JSON.stringify(each)).join('\n')]],
  ['JSON documents between YAML separators', [typedLists.map((each) => JSON.stringify(each)).join('\n---\n')]],
  ['typed lists in several files, one of them empty', [...typedLists, list([])]],
  ['brackets and dashes in a YAML string', [`# art\n${withString(`"${'[{'.repeat(200)}${'- '.repeat(200)}"`)}`]],
  ['many brackets in a string of YAML that begins as JSON does', [withString(`'${'['.repeat(200)}'`)]],
  ['one bracket in such a string', [withString("'['")]],
  ['the same objects twice', [JSON_TEXT, YAML_TEXT]],
  ['other kinds, of the same name too', [list([OBJECTS, knative])]],
])('%s', async ([, contents]) => {
  const { objects } = await readObjectFiles(contents.map((content) => tempFile('cluster', content)));
  expect(snapshotOf(objects.map(([, object]) => object)).blob).toEqual(snapshotOf(OBJECTS).blob);
});

test("no cut of kubectl's output is taken for a whole cluster", async () => {
  for (const text of [JSON_TEXT, YAML_TEXT.slice(0, YAML_TEXT.lastIndexOf('kind: List') + 9)]) {
    for (let length = text.length - 1; length > 0; length -= text.length - length < 12 ? 1 : 211) {
      await expect(readObjectFiles([tempFile('cut', text.slice(0, length))])).rejects.toThrow(/\/cut /);
    }
  }
});

let worker;
const exportFile = (path, options) => worker.cli(['export', '--cluster', 'one', '--from-file', path], options);

beforeAll(async () => {
  worker = await startWorker();
});

test('stdin works, a namespace that is only named exists, and it says what it found and sent', async () => {
  const input = JSON.stringify(list(service('named/web', { ips: ['10.96.0.1'] })));
  const { code, stdout, stderr } = await exportFile('-', { input });
  expect([code, stderr]).toEqual([0, expect.stringMatching(/^warning: /m)]);
  expect(stderr).not.toMatch(/^\{/m);
  expect(stdout).toMatch(/1 namespace, 1 service, 0 endpoints.*Pushed revision 1: sent 3 of 3 shards/s);
  expect((await exportFile('-', { input })).stdout).toMatch(/Unchanged at revision 1/);
  expect((await worker.ask('named.svc.cluster.local')).text).toBe('NOERROR -');
});

const aliasBomb = [
  'a0: &a0 [x,x,x,x,x,x,x,x,x]',
  ...Array.from({ length: 12 }, (_, at) => `a${at + 1}: &a${at + 1} [${Array(9).fill(`*a${at}`)}]`),
].join('\n');

test.for([
  ['an empty file', '', /is empty/],
  ['only comments', '# nothing\n', /is empty/],
  ['cut-off JSON', JSON_TEXT.slice(0, 5000), /is cut off/],
  ['cut-off YAML', YAML_TEXT.slice(0, YAML_TEXT.lastIndexOf('  - apiVersion')), /is cut off/],
  ['a last document cut short', 'apiVersion: v1\nkind: Service\nmetadata:\n  name: web\n', /is cut off/],
  ['one page of a list', { ...list(OBJECTS), metadata: { continue: 'token' } }, /only one page/],
  ['an empty list', list([]), /holds no Namespaces/],
  ['other JSON', { name: 'package' }, /does not hold Kubernetes objects/],
  [
    "kubectl's table",
    'NAME   TYPE        CLUSTER-IP\nweb    ClusterIP   10.96.0.1\n',
    /does not hold Kubernetes objects/,
  ],
  ['a mistyped kind', list([OBJECTS, { ...OBJECTS[0], kind: 'service ' }]), /kind "service ": write Service/],
  ['logs between lists', `${JSON_TEXT}\n==== START logs\n[warn] "{\n${JSON_TEXT}`, /other text after its JSON/],
  ['an alias bomb', aliasBomb, /too many YAML aliases/],
  ['deep JSON', '['.repeat(200_000), /levels deep/],
  ['deep YAML', `a: ${'{a: '.repeat(5_000_000)}`, /levels deep/],
  ['deeply indented YAML', Array.from({ length: 2000 }, (_, at) => `${' '.repeat(at)}a:`).join('\n'), /levels deep/],
  ['too much YAML', `a: b\n${' '.repeat(32 * 1024 * 1024)}`, /over the limit.*use JSON/],
])('%s is refused by name, and the stored snapshot stays', async ([, content, cause]) => {
  const { code, stderr } = await exportFile(tempFile('bad-input.txt', content));
  expect([code, stderr.trim().split('\n').length]).toEqual([1, 1]);
  expect(stderr).toMatch(cause);
  expect(stderr).toContain('bad-input.txt');
  expect((await worker.show('one')).revision).toBe(1);
});

test('a folder or a missing file is named', async () => {
  expect((await exportFile(tempDir())).stderr).toMatch(/it is a folder/);
  expect((await exportFile('missing.json')).stderr).toBe('kubedoh: cannot read missing.json: there is no such file\n');
});
