// npm runs this after `npm install` in a checkout, and before it packs a checkout that it has cloned from a git URL.
//
// Under `npm install --global GIT_URL`, npm passes --global on to the install that should fetch the build tools. That
// install then fetches nothing, and puts a link to the temporary clone where the package is about to be unpacked. This
// undoes both. package.json bundles one small dependency because npm unpacks such a package before its other
// dependencies, which would otherwise be lost with the folder that the link replaces.
import { execFileSync } from 'node:child_process';
import { lstatSync, mkdirSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';

const { npm_config_global: isGlobal, npm_config_global_prefix: prefix, _PACOTE_NO_PREPARE_: gitUrls } = process.env;

if (isGlobal === 'true' && gitUrls) {
  const installed = join(prefix, process.platform === 'win32' ? '' : 'lib', 'node_modules', 'kubedoh');
  if (lstatSync(installed, { throwIfNoEntry: false })?.isSymbolicLink()) {
    unlinkSync(installed);
    mkdirSync(installed);
  }
}

for (const script of isGlobal === 'true' ? ['setup.js', 'build.js'] : ['build.js']) {
  execFileSync(process.execPath, [join(import.meta.dirname, script)], { stdio: 'inherit' });
}
