import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { expect, test } from 'vitest';
import { root, run, tempDir } from '../support/processes.js';

test.for([
  ['resolver/a.ts', '../dns/name.ts', true],
  ['dns/a.ts', '../snapshot/rows.ts', false],
  ['reader/a.ts', '../registry/state.ts', false],
  ['cli/commands/a.ts', '../../worker/app.ts', false],
  ['worker/a.ts', '../exporter/model.ts', false],
  ['worker/a.ts', 'node:fs', false],
])('the linter, on %s importing %s', async ([file, imported, isAllowed]) => {
  const cwd = tempDir();
  const path = join(cwd, 'src', file);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, `import { one } from '${imported}';\n\nexport const two = one + one;\n`);
  copyFileSync(join(root, 'biome.json'), join(cwd, 'biome.json'));
  const { code, stderr } = await run(join(root, 'node_modules/.bin/biome'), ['lint', '--vcs-enabled=false', 'src'], {
    cwd,
  });
  expect([code, stderr.includes('noRestrictedImports')]).toEqual(isAllowed ? [0, false] : [1, true]);
});
