import { describe, test } from 'vitest';
import { findProgram } from './processes.ts';

export const KUBERNETES = ['etcd', 'kube-apiserver'];

/** A suite that needs real programs. Where one is missing it is skipped by name, or in CI fails. */
export function describeWith(programs, title, body) {
  const missing = programs.filter((name) => !findProgram(name)).join(', ');
  if (!missing) return describe(title, body);
  if (process.env.CI !== 'true') {
    console.warn(`Skipped, for want of ${missing}: ${title}`);
    return describe.skip(`${title} (needs ${missing})`, body);
  }
  return test(title, () => {
    throw new Error(`CI must have ${missing}`);
  });
}
