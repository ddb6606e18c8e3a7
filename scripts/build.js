// Builds dist/: `worker`, `cli`, `image` and the chart's `bundle`, or only those that are named.
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { brotliCompressSync, brotliDecompressSync, gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { root } from './conda.js';

/** esbuild keeps all of zod behind its export `z`, fifty languages included, but only the used parts of a namespace. */
const smallZodPlugin = {
  name: 'small zod',
  setup({ onLoad }) {
    onLoad({ filter: /\.ts$/ }, ({ path }) => ({
      contents: readFileSync(path, 'utf8').replace("import { z } from 'zod'", "import * as z from 'zod'"),
      loader: 'ts',
    }));
  },
};

/** Importing one of Node's modules loads all of its lazy parts, which take 6 MiB. Requiring it does not. */
const lazyBuiltinsPlugin = {
  name: 'lazy builtins',
  setup({ onResolve, onLoad }) {
    onResolve({ filter: /^node:/ }, ({ path, kind }) =>
      kind === 'import-statement' ? { path, namespace: 'builtin' } : { path, external: true },
    );
    onLoad({ filter: /./, namespace: 'builtin' }, ({ path }) => ({ contents: `module.exports = require('${path}');` }));
  },
};

const common = {
  plugins: [smallZodPlugin],
  absWorkingDir: root,
  bundle: true,
  format: 'esm',
  write: false,
  logLevel: 'warning',
  loader: { '.lua': 'text' },
};
const forNode = {
  ...common,
  platform: 'node',
  target: 'node22',
  splitting: true,
  plugins: [smallZodPlugin, lazyBuiltinsPlugin],
  // Node keeps a module's text in memory, at two bytes a character if any comment is not ASCII.
  minifyWhitespace: true,
  minifySyntax: true,
  banner: {
    js: "import{createRequire as __createRequire}from'node:module';const require=__createRequire(import.meta.url);",
  },
};

const forImage = {
  ...forNode,
  entryPoints: { kubedoh: 'src/cli/image-main.ts' },
  outdir: 'dist/image',
  chunkNames: 'chunk-[hash]',
  outExtension: { '.js': '.mjs' },
};

/** Writes by renaming, and only what changed, so that a running `serve` or test never sees half a file. */
async function emit(options) {
  const { outputFiles } = await build(options);
  for (const { path, text } of outputFiles) {
    if (existsSync(path) && readFileSync(path, 'utf8') === text) continue;
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(`${path}.new`, text, { mode: text.startsWith('#!') ? 0o755 : 0o644 });
    renameSync(`${path}.new`, path);
  }
  const folder = join(root, options.outdir ?? 'dist');
  for (const name of options.splitting ? readdirSync(folder) : []) {
    const isOldChunk = name.startsWith('chunk-') && !outputFiles.some(({ path }) => path === join(folder, name));
    if (isOldChunk) rmSync(join(folder, name));
  }
}

/** Packs the image's modules into the one file that the chart's loader.mjs unpacks. */
async function emitBundle() {
  const { outputFiles } = await build({ ...forImage, minifyIdentifiers: true });
  const modules = JSON.stringify(Object.fromEntries(outputFiles.map(({ path, text }) => [basename(path), text])));
  const path = join(root, 'deploy/chart/charts/bundle/bundle.br');
  // Compressing takes seconds.
  if (existsSync(path) && String(brotliDecompressSync(readFileSync(path))) === modules) return;
  writeFileSync(`${path}.new`, brotliCompressSync(modules));
  renameSync(`${path}.new`, path);
}

async function consoleAssets() {
  const bundled = async (file) =>
    (
      await build({
        ...common,
        entryPoints: [`src/console/${file}`],
        minify: true,
        plugins: [smallZodPlugin, routesPlugin],
      })
    ).outputFiles[0].text;
  const plain = (file) => readFileSync(join(root, 'src/console', file), 'utf8');
  return [
    { path: '/', type: 'text/html', text: plain('index.html') },
    { path: '/console/icon.svg', type: 'image/svg+xml', text: plain('icon.svg') },
    { path: '/console/style.css', type: 'text/css', text: await bundled('style.css') },
    { path: '/console/main.js', type: 'text/javascript', text: await bundled('main.tsx') },
  ];
}

/** Makes a module that is not on disk. `load` gives its `contents` and `loader`. */
function modulePlugin(name, load) {
  return {
    name,
    setup({ onResolve, onLoad }) {
      onResolve({ filter: new RegExp(`^${name}$`) }, ({ path }) => ({ path, namespace: name }));
      onLoad({ filter: /./, namespace: name }, load);
    },
  };
}

const consolePlugin = modulePlugin('kubedoh:console', async () => {
  const pack = ({ text, ...asset }) => ({ ...asset, packed: gzipSync(text, { level: 9 }).toString('base64') });
  return { contents: JSON.stringify((await consoleAssets()).map(pack)), loader: 'json' };
});

/** Loads the module that describes the API. It is bundled first, so that any Node can run this script. */
async function loadApiDescription() {
  const { outputFiles } = await build({
    ...common,
    entryPoints: ['src/api/openapi.ts'],
    external: ['node:*'],
    plugins: [bufferPlugin],
  });
  return import(`data:text/javascript;base64,${Buffer.from(outputFiles[0].contents).toString('base64')}`);
}

let apiDescription;
const describedApi = () => (apiDescription ??= loadApiDescription());

const openApiPlugin = modulePlugin('kubedoh:openapi', async () => ({
  contents: gzipSync(JSON.stringify((await describedApi()).openApiDocument())),
  loader: 'base64',
}));

const routesPlugin = modulePlugin('kubedoh:routes', async () => ({
  contents: JSON.stringify((await describedApi()).routeAddresses()),
  loader: 'json',
}));

/** dns-packet calls `require('buffer')`, and workerd has no `require`, so that call becomes an import. */
const bufferPlugin = modulePlugin('buffer', () => ({ contents: "export { Buffer } from 'node:buffer';" }));

const targets = {
  worker: () =>
    emit({
      ...common,
      entryPoints: ['src/worker/index.ts'],
      outfile: 'dist/worker.js',
      conditions: ['workerd', 'worker', 'browser'],
      external: ['cloudflare:*', 'node:*'],
      minify: true,
      plugins: [smallZodPlugin, consolePlugin, openApiPlugin, bufferPlugin],
    }),
  async cli() {
    const entryPoints = { cli: 'src/cli/main.ts', 'runtime-host': 'src/server/runtime-host.ts' };
    await emit({ ...forNode, entryPoints, outdir: 'dist', chunkNames: 'chunk-[hash]' });
    const launcher = {
      entryPoints: ['src/cli/launcher.ts'],
      outfile: 'dist/kubedoh.js',
      banner: { js: '#!/usr/bin/env node' },
    };
    await emit({ ...common, ...launcher, platform: 'node', target: 'node14.18' });
  },
  image: () => emit(forImage),
  bundle: emitBundle,
};

const named = process.argv.slice(2);
await Promise.all((named.length > 0 ? named : Object.keys(targets)).map((name) => targets[name]()));
