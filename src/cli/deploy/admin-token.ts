import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { newTokenSecret } from '../../api/admin.ts';
import { Failure, messageOf } from '../../base/errors.ts';

export function tokenFileOf(name: string): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'kubedoh', `${name}.admin-token`);
}

export function savedToken(name: string): string | undefined {
  const file = tokenFileOf(name);
  return existsSync(file) ? readFileSync(file, 'utf8').trim() : undefined;
}

/** Makes a token and saves it before it is uploaded, since Cloudflare never shows a secret again. */
export function makeToken(name: string): string {
  const file = tokenFileOf(name);
  const token = newTokenSecret();
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    // An older token may belong to a Worker of the same name in another account.
    if (existsSync(file)) renameSync(file, `${file}.before-${Date.now()}`);
    writeFileSync(file, `${token}\n`, { mode: 0o600, flush: true });
  } catch (error) {
    throw new Failure(
      `nothing was deployed, since the admin token could not be saved: ${messageOf(error)}. ` +
        'Set XDG_CONFIG_HOME to a folder that you can write, or give your own token in KUBEDOH_ADMIN_TOKEN',
    );
  }
  return token;
}
