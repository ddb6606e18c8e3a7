import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { unstable_readConfig } from 'wrangler';
import { parse } from 'yaml';
import { VERSION } from '../../src/base/version.ts';
import { wranglerConfig } from '../../src/cli/deploy/wrangler.ts';
import { miniflareOptions } from '../support/miniflare-options.ts';
import { mustRun, root, tempDir, tempFile } from '../support/processes.ts';

const read = (path) => readFileSync(join(root, path), 'utf8');

test('wrangler deploy --dry-run passes, and would upload the bundle that the tests run', async () => {
  const out = tempDir();
  const env = { WRANGLER_SEND_METRICS: 'false', WRANGLER_HIDE_BANNER: 'true', XDG_CONFIG_HOME: tempDir() };
  const wrangler = join(root, 'node_modules/wrangler/bin/wrangler.js');
  expect(await mustRun(process.execPath, [wrangler, 'deploy', '--dry-run', '--outdir', out], { env })).toMatch(
    /REGISTRY.*SNAPSHOTS/s,
  );
  expect(readFileSync(join(out, 'worker.js'), 'utf8') === read('dist/worker.js')).toBe(true);
});

test('serve and the tests give the Worker what wrangler.toml does', () => {
  const deployed = unstable_readConfig({ config: join(root, 'wrangler.toml') });
  const [{ config }] = miniflareOptions({ script: '', dataDir: '.' }).workers;
  expect(deployed.compatibility_flags).toEqual([]);
  expect(config).toMatchObject({
    name: deployed.name,
    compatibilityDate: deployed.compatibility_date,
    env: Object.fromEntries([
      ...deployed.kv_namespaces.map(({ binding }) => [binding, { type: 'kv' }]),
      ...deployed.durable_objects.bindings.map(({ name, class_name }) => [name, { exportName: class_name }]),
    ]),
  });
});

test('kubedoh deploy gives the Worker what wrangler.toml does', () => {
  const settingsIn = (config) => {
    const { configPath, userConfigPath, build, workers_dev, preview_urls, ...rest } = unstable_readConfig({ config });
    return rest;
  };
  const generated = tempFile('wrangler.json', wranglerConfig({ name: 'kubedoh' }, join(root, 'dist/worker.js')));
  expect(settingsIn(generated)).toEqual(settingsIn(join(root, 'wrangler.toml')));
});

test('a deploy updates the Registry at once', () => {
  const { durable_objects } = unstable_readConfig({ config: join(root, 'wrangler.toml') });
  expect(durable_objects.code_update_strategy).toEqual({ mode: 'immediate' });
});

test('the package and the chart have one version', () => {
  expect([JSON.parse(read('package.json')).version, parse(read('deploy/chart/Chart.yaml')).appVersion]).toEqual([
    VERSION,
    VERSION,
  ]);
});
