import type { Explanation, Step, Verdict } from '../api/reports.ts';
import { formatDuration } from '../base/duration.ts';
import { printableLine } from '../base/printable.ts';
import { Flag, rcodeName } from '../dns/codes.ts';
import { parseResponse, type WireRecord } from '../dns/parse-response.ts';
import { recordText } from '../dns/record-layouts.ts';
import type { ExtendedError } from '../dns/reply.ts';
import { typeName } from '../dns/type-names.ts';
import { columns } from './output.ts';

const SHOWN_FLAGS = ['QR', 'AA', 'TC', 'RD', 'RA', 'AD', 'CD'] as const;

const errorLine = ({ code, text }: ExtendedError): string => `; EDE: ${code} (${printableLine(text)})`;

function sectionLines(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', `;; ${title} SECTION:`, ...lines] : [];
}

function recordLine(record: WireRecord): string {
  return [`${record.name}.`, record.ttl, 'IN', typeName(record.type), recordText(record)].join('\t');
}

/** Writes a response as dig prints it. */
export function digText(message: Uint8Array): string {
  const { rcode, flags, question, answers, authority, additional, errors } = parseResponse(message);
  const flagNames = SHOWN_FLAGS.filter((flag) => flags & Flag[flag]).join(' ');
  const questionLines = question ? [`;${question.name}.\tIN\t${typeName(question.type)}`] : [];
  return [
    `;; status: ${rcodeName(rcode)}, flags: ${flagNames.toLowerCase()}`,
    ...errors.map(errorLine),
    ...sectionLines('QUESTION', questionLines),
    ...sectionLines('ANSWER', answers.map(recordLine)),
    ...sectionLines('AUTHORITY', authority.map(recordLine)),
    ...sectionLines('ADDITIONAL', additional.map(recordLine)),
  ].join('\n');
}

/** Writes only the values of a response's answers, as `dig +short` does. */
export function shortText(message: Uint8Array): string {
  return parseResponse(message).answers.map(recordText).join('\n');
}

function addressesOf({ addresses, addressCount }: Verdict): string {
  const more = addressCount > addresses.length ? ` and ${addressCount - addresses.length} more` : '';
  return addresses.join(' ') + more || '-';
}

function stepLines(step: Step, index: number): string[] {
  const candidates = step.candidates.map((verdict) => [
    verdict.taken ? 'chosen' : 'skipped',
    verdict.cluster,
    verdict.service,
    addressesOf(verdict),
    verdict.reason,
  ]);
  const details = [
    `rule: ${step.rule}`,
    step.cluster && `cluster: ${step.cluster}, because ${step.clusterReason}`,
    ...columns(candidates).split('\n'),
    step.target && `CNAME to ${step.target}`,
    step.cause && `cause: ${step.cause}`,
    step.nearNames.length > 0 && `near names: ${step.nearNames.join(', ')}`,
  ];
  return [`${index + 1}. ${step.name}`, ...details.filter(Boolean).map((line) => `   ${line}`)];
}

function locationLine({ place, reason }: NonNullable<Explanation['location']>): string {
  return `Client's place: ${place ? `${place.latitude},${place.longitude}` : 'none'}, because ${reason}`;
}

export function explanationText(explanation: Explanation): string {
  const { name, type, status, summary, answers, errors, home, location, steps, revisions } = explanation;
  const age = (seconds: number | null): string | null => (seconds === null ? null : formatDuration(seconds * 1000));
  const revisionRows = revisions.map((each) => [
    each.source,
    each.revision,
    age(each.ageSeconds),
    age(each.lastContactSeconds),
    each.state,
  ]);
  return [
    `;; ${name} ${type}, status: ${status}`,
    ...errors.map(errorLine),
    ...answers.map((record) => [record.name, record.ttl, 'IN', record.type, record.data].join('\t')),
    '',
    printableLine(summary),
    `Home cluster: ${home.cluster ?? 'none'}, because ${home.reason}`,
    ...(location ? [locationLine(location)] : []),
    '',
    ...steps.flatMap(stepLines),
    ...(revisions.length > 0
      ? ['', columns([['READ FROM', 'REVISION', 'AGE', 'LAST CONTACT', 'STATE'], ...revisionRows])]
      : []),
  ].join('\n');
}
