import { shellCommand } from '../base/shell.ts';
import type { Setup, SetupInput } from './setup.ts';
import { exampleName } from './setup.ts';

export function curl({ info, url, caFile }: SetupInput): Setup {
  const trust = caFile ? ['--cacert', caFile] : [];
  return {
    text: shellCommand(['curl', '--doh-url', url.href, ...trust, `https://${exampleName(info)}/`]),
    warnings: ['curl connects to the address that it gets, so that must be routable from here.'],
  };
}
