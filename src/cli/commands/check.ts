import type { Command } from 'commander';
import { isProblem } from '../../api/problem.ts';
import type { CheckFacts } from '../../api/reports.ts';
import { Failure, messageOf } from '../../base/errors.ts';
import { inBatches } from '../../base/lists.ts';
import { VERSION } from '../../base/version.ts';
import { type WorkerAccess, WorkerClient } from '../../node/worker-client.ts';
import { checkChallenges, checkDoh, checkTransport, checkUpload } from '../check/clients.ts';
import { attempt, type Finding, failure, ok, report, warning } from '../check/findings.ts';
import * as health from '../check/health.ts';
import { checkNameServers } from '../check/name-servers.ts';
import {
  command,
  type OutputOption,
  outputOption,
  type WorkerOptions,
  withWorkerOptions,
  workerAccess,
} from '../options.ts';

const PROBES_AT_ONCE = 8;
const URL_REMEDY = 'Check the URL, and that kubedoh deploy has finished or kubedoh serve is running.';
const TOKEN_REMEDY = 'Set KUBEDOH_TOKEN to a view, operator or admin token that is not limited to namespaces.';
const REGISTRY_REMEDY =
  "Read the Worker's log. On Cloudflare, see its status page, and whether the free plan's daily limits are spent.";
const UPSTREAM_REMEDY = 'Correct or remove it under upstreams in the config. Cloudflare reaches only public hosts.';

async function checkVersion(client: WorkerClient): Promise<Finding> {
  const { version } = await client.call('version');
  if (!version) throw new Failure('what answers at this URL is not kubedoh');
  if (version === VERSION) return ok('Worker', `release ${version}`);
  const remedy = 'Upgrade whichever is older. kubedoh deploy upgrades the Worker.';
  return warning('Worker', `release ${version}, and this command is ${VERSION}`, remedy);
}

/** Has the Worker try each upstream and each identity. */
async function* probeEach(client: WorkerClient, facts: CheckFacts): AsyncGenerator<Finding> {
  const upstreams = Array.from({ length: facts.upstreams }, (_, index) => ({
    check: `upstream ${index + 1}`,
    probe: () => client.call('checkUpstream', { index }),
    remedy: UPSTREAM_REMEDY,
  }));
  const identities = facts.identities.map((cluster, index) => ({
    check: `identity ${cluster}`,
    probe: () => client.call('checkIdentity', { index }),
    remedy: `Run kubedoh clusters join ${cluster} again, or correct its entry under clusterIdentities in the config.`,
  }));
  for (const batch of inBatches([...upstreams, ...identities], PROBES_AT_ONCE)) {
    const probes = batch.map(({ check, probe, remedy }) =>
      attempt(check, remedy, async () => {
        const result = await probe();
        if (!result.ok) throw new Failure(result.detail);
        return result.detail;
      }),
    );
    yield* await Promise.all(probes);
  }
}

async function* checkInside(client: WorkerClient): AsyncGenerator<Finding> {
  const askedAt = Date.now();
  const facts = await client.call('check');
  yield health.checkClock(facts, askedAt, Date.now());
  yield await checkUpload(client);
  yield* probeEach(client, facts);
  if (!facts.registry) {
    yield failure('Registry', 'it does not answer, so nothing can be pushed or changed', REGISTRY_REMEDY);
    return;
  }
  yield health.checkDistance(facts.registry.roundTripMs);
  yield* health.checkStores(facts, facts.registry);
  const clusters = await client.call('listClusters');
  if (!facts.selfHosted) yield health.checkRequestBudget(clusters);
  yield* health.checkClusters(clusters, facts.identities);
  yield* (await client.call('listReplicas')).map((replica) => health.checkReplica(replica, facts));
  yield* checkNameServers(client);
}

function whyNotInside(error: unknown): Finding {
  const skipped = 'the Registry, uploads, upstreams, identities and clusters were not checked';
  if (isProblem(error, 'forbidden')) return warning('token', `with this token, ${skipped}`, TOKEN_REMEDY);
  return failure('Registry', messageOf(error), REGISTRY_REMEDY);
}

function whyNoClientInfo(error: unknown): Finding {
  if (isProblem(error, 'not-set-up')) return failure('token', 'the Worker has no admin token', 'Run kubedoh deploy.');
  if (isProblem(error, 'unauthorized', 'forbidden')) return failure('token', error.message, TOKEN_REMEDY);
  return failure('Registry', messageOf(error), REGISTRY_REMEDY);
}

/** Runs the checks from the outside in, and stops where the rest could only fail for the same cause. */
export async function runChecks(access: WorkerAccess, { needsToken = true } = {}): Promise<Finding[]> {
  const client = new WorkerClient(access);
  const findings: Finding[] = [];
  try {
    const challenges = await checkChallenges(access);
    findings.push(checkTransport(access), challenges, await checkVersion(client));
  } catch (error) {
    return [...findings, failure('Worker', messageOf(error), URL_REMEDY)];
  }

  if (!(await access.token())) {
    const outcome = needsToken ? failure : warning;
    return [...findings, outcome('token', 'there is none, so nothing else was checked', TOKEN_REMEDY)];
  }
  try {
    findings.push(...(await checkDoh(access, await client.call('clientInfo'))));
  } catch (error) {
    return [...findings, whyNoClientInfo(error)];
  }

  try {
    for await (const finding of checkInside(client)) findings.push(finding);
  } catch (error) {
    findings.push(whyNotInside(error));
  }
  return findings;
}

export function addCheck(program: Command): void {
  withWorkerOptions(
    command(
      program,
      'check',
      'Test a live deployment as its clients would, and change nothing. A failure exits 1; a warning does not.',
      'kubedoh check --url https://dns.example.com',
    ),
  )
    .addOption(outputOption())
    .action(async (options: WorkerOptions & OutputOption) => {
      report(options, await runChecks(await workerAccess(options)));
    });
}
