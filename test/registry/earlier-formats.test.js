// biome-ignore lint/correctness/noUnresolvedImports: The linter cannot find this module, but Node can.
import { DatabaseSync } from 'node:sqlite';
import { expect, onTestFinished, test } from 'vitest';
import { Scope } from '../../src/fleet/scope.ts';
import { MIGRATIONS, migrate } from '../../src/registry/store/migrations.ts';
import { currentWarning } from '../../src/snapshot/formats.ts';

test('a limited token that 0.2.0 revoked is still known as revoked, by its plain hash', () => {
  const database = new DatabaseSync(':memory:');
  onTestFinished(() => database.close());
  const sql = (query, ...values) => database.prepare(query).all(...values);
  const platform = { sql, transaction: (work) => work() };
  const later = MIGRATIONS.splice(6);
  try {
    migrate(platform);
  } finally {
    MIGRATIONS.push(...later);
  }
  sql("INSERT INTO revoked_tokens (hash) VALUES ('limited:abc'), ('def')");
  migrate(platform);
  expect(sql('SELECT hash FROM revoked_tokens ORDER BY hash').map(({ hash }) => hash)).toEqual(['abc', 'def']);
});

test('a warning that 0.2.0 stored shows a limited token no other namespace', () => {
  const stored = [
    { object: 'Ingress shop/web', message: 'the name belongs to namespace bank, through Ingress bank/vault' },
    { object: 'Ingress shop/old', message: 'Service shop/web is missing' },
    { object: 'Ingress bank/vault', message: 'it has no address' },
  ];
  const shown = Scope.of({ namespaces: ['shop'] }).warnings(stored.map(currentWarning));
  expect(shown.map(({ message }) => message)).toEqual([
    'the name belongs to another namespace, through an Ingress in another namespace',
    'Service shop/web is missing',
  ]);
});
