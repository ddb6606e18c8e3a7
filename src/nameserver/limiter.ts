// Keeps the name server from being used as an amplifier. A datagram's source may be forged, so each network is sent
// only so many identical replies. Half of the excess is answered with an empty truncated reply, which amplifies
// nothing and sends a real client to TCP.

import { randomBytes } from 'node:crypto';
import { groupsOf } from '../dns/address.ts';
import { keyPosition } from '../snapshot/manifest.ts';

/** A network may save up this long a share of its rate. */
const BURST_MS = 2000;
/** The table never grows. Two flows that share a slot share a limit, which is rare, and only sends them to TCP sooner. */
const SLOTS = 2 ** 18;

/** Gives an address's /24, or its /56. */
function networkOf(address: string): string {
  if (address.includes('.')) return address.slice(0, address.lastIndexOf('.'));
  const [first, second, third, fourth = 0] = groupsOf(address.replace(/%.*/, ''));
  return [first, second, third, fourth >> 8].join();
}

export class Limiter {
  readonly #stepMs: number;
  /** For each flow, the replies so far are paid for at this time. */
  readonly #paidAt = new Float64Array(SLOTS);
  /** Nobody can work out which flows share a slot. */
  readonly #salt = randomBytes(6).toString('hex');

  constructor(perSecond: number) {
    this.#stepMs = 1000 / perSecond;
  }

  /** `likeness` is the same for replies that count as identical. */
  judge(source: string, likeness: string, now = performance.now()): 'send' | 'truncate' | 'drop' {
    const slot = keyPosition(`${this.#salt}${networkOf(source)} ${likeness}`) % SLOTS;
    const paidAt = Math.max(this.#paidAt[slot] as number, now) + this.#stepMs;
    if (paidAt > now + BURST_MS) return Math.random() < 0.5 ? 'truncate' : 'drop';
    this.#paidAt[slot] = paidAt;
    return 'send';
  }
}
