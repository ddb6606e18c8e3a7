import { absent } from '../entry.ts';
import type { NameRule } from '../name-rule.ts';

/** dnscrypt-proxy asks for a random name here to see whether a server lies. */
export const DNSCRYPT_PROBE_NAMES: NameRule = {
  shapes: ['<anything>.test.dnscrypt'],
  answer(visit) {
    visit.rule = "dnscrypt-proxy's probe";
    return absent('dnscrypt-proxy drops a server that answers this in any other way');
  },
};
