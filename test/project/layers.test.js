import { copyFileSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { root, run, tempDir } from '../support/processes.ts';

/** Lints a tree of `[file, what it imports]` pairs under the project's own rules. */
function lint(imports) {
  const cwd = tempDir();
  for (const [file, imported] of imports) {
    const path = join(cwd, 'src', file);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `import { one } from '${imported}';\n\nexport const two = one + one;\n`);
  }
  copyFileSync(join(root, 'biome.json'), join(cwd, 'biome.json'));
  const flags = ['--vcs-enabled=false', '--max-diagnostics=none', '--colors=off'];
  return run(join(root, 'node_modules/.bin/biome'), ['lint', ...flags, 'src'], { cwd });
}

/** The rows of the layout table in CONTRIBUTING.md, from top to bottom. */
const LAYOUT = [
  ...readFileSync(join(root, 'CONTRIBUTING.md'), 'utf8').matchAll(/^\| `([-\w]+)\/` \|.*\| (\w+) \|$/gm),
].map(([, folder, runsOn]) => ({ folder, runsOn }));

test.for([
  ['resolver/a.ts', '../dns/name.ts', true],
  ['dns/a.ts', '../snapshot/rows.ts', false],
  ['replica/a.ts', '../registry/state.ts', false],
  ['cli/commands/a.ts', '../../worker/app.ts', false],
  ['worker/a.ts', '../exporter/model.ts', false],
  ['worker/a.ts', 'node:fs', false],
])('the linter, on %s importing %s', async ([file, imported, isAllowed]) => {
  const { code, stderr } = await lint([[file, imported]]);
  expect([code, stderr.includes('noRestrictedImports')]).toEqual(isAllowed ? [0, false] : [1, true]);
});

test('every folder has a place in the layout', () => {
  expect(LAYOUT.map(({ folder }) => folder).sort()).toEqual(readdirSync(join(root, 'src')).sort());
});

test('for every pair of folders, the linter allows just the imports that the layout does', async () => {
  const pairs = LAYOUT.flatMap((from, fromRow) =>
    LAYOUT.filter((to) => to !== from).map((to) => ({
      file: `${from.folder}/inner/imports-${to.folder}.ts`,
      imported: `../../${to.folder}/a.ts`,
      isAllowed: LAYOUT.indexOf(to) > fromRow && [from.runsOn, 'Anywhere'].includes(to.runsOn),
    })),
  );
  const { stderr } = await lint(pairs.map(({ file, imported }) => [file, imported]));
  const refused = pairs.filter(({ file }) => stderr.includes(`src/${file}:`));
  expect(refused).toEqual(pairs.filter(({ isAllowed }) => !isAllowed));
});
