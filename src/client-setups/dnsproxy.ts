import { shellCommand, shellWord } from '../base/shell.ts';
import { unbracketed } from '../dns/address.ts';
import type { Setup, SetupInput } from './setup.ts';

export function dnsproxy({ url, caFile, forwarder }: SetupInput): Setup {
  const colon = forwarder.lastIndexOf(':');
  const address = unbracketed(forwarder.slice(0, colon));
  const port = forwarder.slice(colon + 1);
  const trust = caFile ? `SSL_CERT_FILE=${shellWord(caFile)} ` : '';
  const words = ['dnsproxy', `--listen=${address}`, `--port=${port}`, '--cache', `--upstream=${url.href}`];
  return {
    text: trust + shellCommand(words),
    warnings: [
      "dnsproxy drops a URL's query string, so the token stays in the path. Whoever can reach it queries with this token.",
    ],
  };
}
