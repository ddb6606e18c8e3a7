import { type Command, Option } from 'commander';
import { Failure, UsageError } from '../../base/errors.ts';
import { dohPath } from '../../client-setups/index.ts';
import { label } from '../../config/fields.ts';
import { coordinatesText } from '../../config/regions.ts';
import { canonicalAddress, reverseName } from '../../dns/address.ts';
import { rcodeName, Type } from '../../dns/codes.ts';
import { jsonReply } from '../../dns/json-reply.ts';
import { parseName } from '../../dns/name.ts';
import { encodeQuery, type Question } from '../../dns/query.ts';
import { parseType } from '../../dns/type-names.ts';
import { dnsRequest } from '../../node/worker-client.ts';
import { digText, explanationText, shortText } from '../answer-text.ts';
import { checkedBy, command, type OutputOption, outputOption } from '../options.ts';
import { print } from '../output.ts';
import { type WorkerOptions, withWorkerOptions, workerClient } from '../worker-options.ts';

interface QueryOptions extends WorkerOptions, OutputOption {
  x?: string;
  cluster?: string;
  namespace?: string;
  short?: boolean;
  explain?: boolean;
  from?: string;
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
  const client = await workerClient(options);
  if (options.explain) {
    const asked = { name: `${question.name}.`, type: String(question.type), cluster, namespace, from };
    const explanation = await client.call('explain', asked);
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
    .option('--from <lat,lon>', 'with --explain: answer as for a client there', checkedBy(coordinatesText, '--from'))
    .addOption(outputOption())
    .action(async (name: string | undefined, type: string | undefined, options: QueryOptions) => {
      const status = await ask(questionOf(name, type, options.x), options);
      if (status !== 'NOERROR' && status !== 'NXDOMAIN') throw new Failure(`the query failed with ${status}`);
    });
}
