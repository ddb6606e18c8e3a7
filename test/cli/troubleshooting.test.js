import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { shellCommand } from '../../src/base/quoting.ts';
import { BIN, mustRun, root } from '../support/processes.ts';
import { startServe } from '../support/worker.ts';

test('the commands of the troubleshooting page run on the demo, and show what it says', async () => {
  const page = readFileSync(join(root, 'docs/troubleshooting.md'), 'utf8');
  const commands = [...page.matchAll(/```sh\n(.*?)```/gs)].map(([, text]) => text).join('');
  const { env } = await startServe(['--demo']);
  // The rollback drops the demo's zones, and there is no terminal at which to agree to that.
  const consent = '[ "$2" != rollback ] || set -- "$@" --yes';
  const kubedoh = `kubedoh() { ${consent}; ${shellCommand([process.execPath, BIN])} "$@" 2>&1; }`;
  const output = await mustRun('sh', ['-ec', `${kubedoh}\n${commands}`], { env });
  expect(output).toMatch(/name\.drained.*bad rollout/);
  expect(output).toMatch(/config\.applied.*revision 2 changed defaultCluster, federations, hostZones/);
  expect(output).toContain('Rolled back to revision 1.');
});
