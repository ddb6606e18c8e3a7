import { shellCommand, shellWord } from '../base/shell.ts';
import { forwarderParts, type Setup, type SetupInput } from './setup.ts';

export function dnsproxy(input: SetupInput): Setup {
  const { url, caFile } = input;
  const { address, port } = forwarderParts(input);
  const trust = caFile ? `SSL_CERT_FILE=${shellWord(caFile)} ` : '';
  const words = ['dnsproxy', `--listen=${address}`, `--port=${port}`, '--cache', `--upstream=${url.href}`];
  // Without these, dnsproxy itself answers NXDOMAIN for the reverse name of every private address.
  const privateReverse = ['--use-private-rdns', `--private-rdns-upstream=${url.href}`];
  return {
    text: trust + shellCommand([...words, ...privateReverse]),
    warnings: [
      "dnsproxy drops a URL's query string, so the token stays in the path. Whoever can reach it queries with this token.",
    ],
  };
}
