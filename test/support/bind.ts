import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { askPlain } from './coredns.ts';
import { freePort, start, tempDir, until } from './processes.ts';

/** Starts BIND on loopback, as the authority for the zones whose texts are given. It asks no other server. */
export async function startBind(textsByZone) {
  const [folder, port] = [tempDir(), await freePort()];
  const zones = Object.entries(textsByZone).map(([zone, text], at) => {
    writeFileSync(join(folder, `${at}.zone`), text);
    return `zone "${zone}" { type primary; file "${at}.zone"; };`;
  });
  const options = `directory "${folder}"; pid-file none; session-keyfile none; recursion no; notify no;
    dnssec-validation no; listen-on port ${port} { 127.0.0.1; }; listen-on-v6 { none; };`;
  writeFileSync(join(folder, 'named.conf'), `options { ${options} };\ncontrols { };\n${zones.join('\n')}\n`);
  const server = start('named', ['-g', '-n', 1, '-c', join(folder, 'named.conf')]);
  for (const zone of Object.keys(textsByZone)) {
    await until(
      async () => (await askPlain(port, zone, 'SOA')).rcode === 'NOERROR',
      () => `BIND:\n${server.stderr}`,
    );
  }
  return { server, port, address: `127.0.0.1:${port}`, ask: (name, type) => askPlain(port, name, type) };
}
