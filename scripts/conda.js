import { spawnSync } from 'node:child_process';
import { existsSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const root = fileURLToPath(new URL('..', import.meta.url));

/** Installs conda-forge packages into `.tools/<name>`, once. Returns its `bin` folder, or nothing if it cannot. */
export function installFromCondaForge(name, packages) {
  const prefix = join(root, '.tools', name);
  const finished = join(prefix, '.installed');
  if (!existsSync(finished)) {
    if (spawnSync('micromamba', ['--version']).status !== 0) return undefined;
    console.error(`Installing ${packages.join(', ')} from conda-forge into .tools/${name}`);
    rmSync(prefix, { recursive: true, force: true });
    const args = ['create', '-q', '-y', '-p', prefix, '--override-channels', '-c', 'conda-forge', ...packages];
    if (spawnSync('micromamba', args, { stdio: ['ignore', 2, 2] }).status !== 0) return undefined;
    writeFileSync(finished, '');
  }
  return join(prefix, 'bin');
}
