import { copyFileSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { mustRun, root, tempDir } from '../support/processes.ts';
import { describeWith } from '../support/programs.ts';

const read = (path) => parse(readFileSync(join(root, path), 'utf8'));

test('every alert has a case in which it fires, and one in which it stays quiet', () => {
  const alerts = read('deploy/alerts.yaml').groups.flatMap(({ rules }) => rules.map(({ alert }) => alert));
  const cases = read('deploy/alerts.test.yaml').tests.flatMap((each) => each.alert_rule_test);
  const namesOf = (some) => new Set(some.map(({ alertname }) => alertname));
  expect(namesOf(cases.filter((each) => each.exp_alerts))).toEqual(new Set(alerts));
  expect(namesOf(cases.filter((each) => !each.exp_alerts))).toEqual(new Set(alerts));
});

describeWith(['promtool'], 'promtool', () => {
  test('finds that the alerts fire and stay quiet as those cases say', async () =>
    expect(await mustRun('promtool', ['test', 'rules', 'deploy/alerts.test.yaml'])).toMatch(/SUCCESS/));

  test('passes the scrape example', async () => {
    const [, example] = /```yaml\n(.*?)```/s.exec(readFileSync(join(root, 'docs/monitoring.md'), 'utf8'));
    const folder = tempDir();
    writeFileSync(join(folder, 'prometheus.yaml'), example);
    writeFileSync(join(folder, 'kubedoh-token'), 'a token');
    copyFileSync(join(root, 'deploy/alerts.yaml'), join(folder, 'alerts.yaml'));
    expect(await mustRun('promtool', ['check', 'config', join(folder, 'prometheus.yaml')])).toMatch(/rules found/);
  });
});
