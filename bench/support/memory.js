import { readFileSync } from 'node:fs';

/** The peak resident memory in the text of a process's status file. */
export const peakMibIn = (status) => /VmHWM:\s*(\d+)/.exec(status)[1] / 1024;

export const peakMibOf = (pid) => peakMibIn(readFileSync(`/proc/${pid}/status`, 'utf8'));
