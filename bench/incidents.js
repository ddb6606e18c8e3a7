import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';

/** The incidents need addresses and packet filters of their own, so they are staged in a network namespace. */
export async function incidents() {
  const stage = fileURLToPath(new URL('support/incident-stage.js', import.meta.url));
  const child = spawn('unshare', ['--map-root-user', '--net', process.execPath, stage], { stdio: 'inherit' });
  const [code] = await once(child, 'exit');
  if (code !== 0) throw new Error('the incidents could not be staged: they need network namespaces, ip and nft');
}
