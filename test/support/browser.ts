import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { chromium } from 'playwright-core';
import { findProgram, later, tempDir } from './processes.ts';

/** A page in the machine's Chromium, with a new profile. `localState` holds the browser's own settings. */
export async function openPage({ localState = {}, args = [] } = {}) {
  const profile = tempDir();
  writeFileSync(join(profile, 'Local State'), JSON.stringify(localState));
  const context = await chromium.launchPersistentContext(profile, {
    executablePath: findProgram('chromium'),
    args: ['--disable-gpu', '--disable-quic', '--no-proxy-server', ...args],
  });
  later(() => context.close());
  return context.newPage();
}
