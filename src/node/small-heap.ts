import { setFlagsFromString } from 'node:v8';

/** Left alone, V8 lets the heap grow to several times what is live, and a pod has a memory limit. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=25');
}

/**
 * This is for a program that holds little on the heap, and makes much garbage. V8 then shrinks the heap whenever it
 * collects, and does without the middle one of its compilers, whose code and working memory cost several MiB.
 */
export function keepHeapSmallest(): void {
  keepHeapSmall();
  setFlagsFromString('--optimize-for-size');
  setFlagsFromString('--no-maglev');
}
