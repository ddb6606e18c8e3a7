import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { parseDocuments } from '../../src/base/documents.ts';
import { CONFIG_SCHEMAS, mergeConfigs } from '../../src/config/config-file.ts';
import { root } from '../support/processes.ts';

const DOCS = readdirSync(join(root, 'docs')).flatMap((name) => (name.endsWith('.md') ? `docs/${name}` : []));
const PAGES = ['README.md', 'CHANGELOG.md', 'CONTRIBUTING.md', ...DOCS];
const read = (path) => readFileSync(join(root, path), 'utf8');

function anchorsOf(path) {
  const titles = [...read(path).matchAll(/^#+ (.+)$/gm)].map(([, title]) => title.toLowerCase());
  return titles.map((title) => title.replace(/[^\w -]/g, '').replaceAll(' ', '-'));
}

test.for(PAGES)('the links in %s lead somewhere', (page) => {
  const broken = [...read(page).matchAll(/\]\((?!https:)([^)#]*)#?([^)]*)\)/g)].filter(([, file, anchor]) => {
    const path = file ? join(dirname(page), file) : page;
    return !existsSync(join(root, path)) || (anchor && !anchorsOf(path).includes(anchor));
  });
  expect(broken.map(([link]) => link)).toEqual([]);
});

test('the README lists every page of the manual', () => {
  const readme = read('README.md');
  expect(DOCS.filter((page) => !readme.includes(`](${page})`))).toEqual([]);
});

test('every config field is described, and every example is valid', () => {
  const page = read('docs/configuration.md');
  const fields = Object.values(CONFIG_SCHEMAS).flatMap(({ shape }) => Object.keys(shape));
  expect(fields.filter((field) => !page.includes(`\`${field}\``))).toEqual([]);

  const examples = PAGES.flatMap((path) =>
    [...read(path).matchAll(/```yaml\n(.*?)```/gs)].map(([, text]) => [path, text]),
  );
  const configs = examples.filter(([, text]) => !/^(metadata|scrape_configs):/m.test(text));
  const kinds = configs.flatMap(([path, text]) =>
    Object.keys(mergeConfigs([{ name: path, documents: parseDocuments(text, path) }])),
  );
  expect(new Set(kinds)).toEqual(new Set(Object.keys(CONFIG_SCHEMAS)));
});
