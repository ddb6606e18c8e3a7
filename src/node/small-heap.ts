import { setFlagsFromString } from 'node:v8';

/** Left alone, V8 lets the heap grow to several times what is live, and a pod has a memory limit. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=25');
}
