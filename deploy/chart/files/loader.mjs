// Runs the bundle that lies in parts beside this file. The pod has nowhere to write, so its modules come from memory.
import { readdirSync, readFileSync } from 'node:fs';
import { registerHooks } from 'node:module';
import { basename } from 'node:path';
import { brotliDecompressSync } from 'node:zlib';

const beside = (name) => new URL(name, import.meta.url);
const partNames = readdirSync(beside('.')).filter((name) => name.startsWith('part-'));
const compressed = Buffer.concat(partNames.sort().map((name) => readFileSync(beside(name))));
/** The text of each module, by its file's name. */
const modules = JSON.parse(brotliDecompressSync(compressed));
const isBundled = (path) => Object.hasOwn(modules, basename(path));

registerHooks({
  resolve: (specifier, context, next) =>
    isBundled(specifier) ? { url: beside(specifier).href, shortCircuit: true } : next(specifier, context),
  load: (url, context, next) =>
    isBundled(url) ? { format: 'module', source: modules[basename(url)], shortCircuit: true } : next(url, context),
});
await import('./kubedoh.mjs');
