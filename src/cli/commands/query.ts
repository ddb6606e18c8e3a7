import { type Command, Option } from 'commander';
import type { Explanation, Step, Verdict } from '../../api/reports.ts';
import { Failure, UsageError } from '../../base/errors.ts';
import { printableLine } from '../../base/quoting.ts';
import { formatDuration } from '../../base/time.ts';
import { dohPath } from '../../client-setups/index.ts';
import { label } from '../../config/fields.ts';
import { coordinatesText } from '../../config/regions.ts';
import { canonicalAddress, reverseName } from '../../dns/address.ts';
import { Flag, rcodeName, Type } from '../../dns/codes.ts';
import { jsonReply } from '../../dns/json-reply.ts';
import { parseName } from '../../dns/name.ts';
import { parseResponse, type WireRecord } from '../../dns/parse-response.ts';
import { encodeQuery, type Question } from '../../dns/query.ts';
import { parseType, typeName } from '../../dns/record-data.ts';
import { recordText } from '../../dns/record-layouts.ts';
import type { ExtendedError } from '../../dns/reply.ts';
import { dnsRequest } from '../../node/worker-client.ts';
import {
  checkedBy,
  command,
  type OutputOption,
  outputOption,
  type WorkerOptions,
  withWorkerOptions,
  workerClient,
} from '../options.ts';
import { columns, print } from '../output.ts';

const SHOWN_FLAGS = ['QR', 'AA', 'TC', 'RD', 'RA', 'AD', 'CD'] as const;

const errorLine = ({ code, text }: ExtendedError): string => `; EDE: ${code} (${printableLine(text)})`;

function sectionLines(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ['', `;; ${title} SECTION:`, ...lines] : [];
}

function recordLine(record: WireRecord): string {
  return [`${record.name}.`, record.ttl, 'IN', typeName(record.type), recordText(record)].join('\t');
}

/** Writes a response as dig prints it. */
function digText(message: Uint8Array): string {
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
function shortText(message: Uint8Array): string {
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

function explanationText(explanation: Explanation): string {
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

interface QueryOptions extends WorkerOptions, OutputOption {
  x?: string;
  cluster?: string;
  namespace?: string;
  short?: boolean;
  explain?: boolean;
  from?: string;
  public?: boolean;
}

function questionOf(text: string | undefined, typeText: string | undefined, reverse: string | undefined): Question {
  if ((text === undefined) === (reverse === undefined)) {
    throw new UsageError('give either a name, or an address after -x');
  }
  if (reverse !== undefined) {
    const address = canonicalAddress(reverse);
    if (!address) throw new UsageError(`-x: ${reverse} is not an IP address`);
    return { name: reverseName(address), type: Type.PTR };
  }
  const name = parseName(text ?? '');
  const type = parseType(typeText ?? 'A');
  if (name === undefined) {
    throw new UsageError(`${text} is not a DNS name: labels are 1 to 63 ASCII characters, and 253 in all`);
  }
  if (!type) throw new UsageError(`${typeText} is not a record type: try A, AAAA, SRV, PTR, TXT or a number`);
  return { name, type };
}

/** Asks the question, prints the answer, and gives the name of its rcode. */
async function ask(question: Question, options: QueryOptions): Promise<string> {
  const { cluster, namespace, from } = options;
  if (namespace && !cluster) throw new UsageError('--namespace needs --cluster');
  if (from && !options.explain) throw new UsageError('--from needs --explain: a real query cannot choose its place');
  if (options.public && !options.explain)
    throw new UsageError('--public needs --explain: for a real query, ask a name server');
  const client = await workerClient(options);
  if (options.explain) {
    const asked = { name: `${question.name}.`, type: String(question.type), cluster, namespace, from };
    const explanation = await client.call('explain', { ...asked, view: options.public ? 'public' : undefined });
    print(options, explanation, explanationText);
    return explanation.status;
  }
  const message = await client.send(dnsRequest(dohPath({ cluster, namespace }), encodeQuery(question)));
  const reply = jsonReply(message);
  print(options, reply, () => (options.short ? shortText(message) : digText(message)));
  return rcodeName(reply.Status);
}

export function addQuery(program: Command): void {
  withWorkerOptions(
    command(
      program,
      'query [name] [type]',
      'Resolve a name over DoH. NXDOMAIN is an answer; SERVFAIL and REFUSED exit 1.',
      'kubedoh query web.shop.svc.clusterset.local A --cluster east --explain',
    ),
  )
    .option('-x <address>', 'ask for the PTR of an address')
    .option('--cluster <id>', 'the home cluster', checkedBy(label, '--cluster'))
    .option('--namespace <name>', 'apply the search path of a pod in this namespace', checkedBy(label, '--namespace'))
    .addOption(new Option('--short', 'print only the values, as dig +short does').conflicts(['explain', 'output']))
    .option('--explain', 'say why the name answers as it does (needs the role view)')
    .option('--public', 'with --explain: answer as kubedoh nameserver does')
    .option('--from <lat,lon>', 'with --explain: answer as for a client there', checkedBy(coordinatesText, '--from'))
    .addOption(outputOption())
    .action(async (name: string | undefined, type: string | undefined, options: QueryOptions) => {
      const status = await ask(questionOf(name, type, options.x), options);
      if (status !== 'NOERROR' && status !== 'NXDOMAIN') throw new Failure(`the query failed with ${status}`);
    });
}
