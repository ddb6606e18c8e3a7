import type { ComponentChildren, VNode } from 'preact';
import type { ClusterSummary } from '../../api/admin.ts';
import type { NameClaim, SharedNameDetail } from '../../api/names.ts';
import type { AnswersByHome } from '../../api/reports.ts';
import { compareText } from '../../base/lists.ts';
import { isStaticRecord } from '../../fleet/stand-in.ts';
import { go, href, type Route } from '../address-bar.ts';
import { call } from '../api.ts';
import { Addresses, Capped } from '../parts/capped.tsx';
import { type Drains, useDrains } from '../parts/drain.tsx';
import { LatestEvents } from '../parts/event-list.tsx';
import { SelectField } from '../parts/fields.tsx';
import { Badge, Facts, Page, Section, Table } from '../parts/layout.tsx';
import { ClusterLink, NameLink, PageLinks } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { Probes } from '../parts/probes.tsx';
import { StatusBadge, TimeLeft, typeOptions } from '../parts/status.tsx';
import { Timeline } from '../parts/timeline.tsx';
import { useLoad, usePagedLoad } from '../use-load.ts';

const CLAIMS_AT_FIRST = 10;
const CLAIM_TONES = { unhealthy: 'bad', ignored: 'plain', healthy: 'good' } as const;
const WORST_FIRST = Object.keys(CLAIM_TONES);

interface Claimed {
  detail: SharedNameDetail;
  clusters: ClusterSummary[];
}

function ClaimState({ claim, cluster }: { claim: NameClaim; cluster: ClusterSummary | undefined }): VNode {
  const { state, drained, reason } = claim;
  return (
    <>
      <span class="badges">
        {cluster?.stale && <Badge tone="bad">stale</Badge>} {drained && <Badge tone="warn">drained</Badge>}
        {!cluster?.stale && !drained && <Badge tone={CLAIM_TONES[state]}>{state}</Badge>}
      </span>{' '}
      {reason}
    </>
  );
}

function Claims({ detail: { name, kind, claims }, clusters, drains }: Claimed & { drains: Drains }): VNode {
  const clustersById = new Map(clusters.map((cluster) => [cluster.id, cluster]));
  const actionOn = ({ cluster, state, drained, drainedAs, object, namespace }: NameClaim): ComponentChildren => {
    if (state === 'ignored' || isStaticRecord(cluster)) return null;
    if (clustersById.get(cluster)?.drained) return drains.button({ verb: 'Undrain', cluster });
    if (drainedAs) return drains.button({ verb: 'Undrain', cluster, name: drainedAs });
    if (drained) return <span class="note">Remove the annotation to undrain it.</span>;
    // A label is drained through its service.
    return drains.button({
      verb: 'Drain',
      cluster,
      name: kind === 'label' ? `${object.split('/').at(-1)}.${namespace}` : name,
    });
  };
  // Rows that are all in sight keep their places, so that a refresh does not move the button that has the focus.
  const rank = ({ state }: NameClaim): number => (claims.length > CLAIMS_AT_FIRST ? WORST_FIRST.indexOf(state) : 0);
  const rows = claims
    .toSorted((a, b) => rank(a) - rank(b) || compareText(a.cluster, b.cluster))
    .map((claim) => [
      <ClusterLink id={claim.cluster} />,
      claim.type ? `${claim.object} (${claim.type})` : claim.object,
      <Addresses addresses={claim.values} />,
      <ClaimState claim={claim} cluster={clustersById.get(claim.cluster)} />,
      ...(drains.isAllowed ? [actionOn(claim)] : []),
    ]);
  const titles = ['Cluster', 'Object', 'Addresses', 'State', ...(drains.isAllowed ? ['Action'] : [])];
  return (
    <Section title="Claims">
      {rows.length > 0 ? (
        <Table titles={titles} rows={rows} most={CLAIMS_AT_FIRST} />
      ) : (
        <p class="note">No cluster claims it.</p>
      )}
    </Section>
  );
}

function Summary({ detail }: Pick<Claimed, 'detail'>): VNode {
  const { clusters, healthyClusters, reservedUntil, records, taken } = detail;
  const takenLinks = taken.map(({ name }) => <NameLink name={name} />);
  const recordTexts = records.flatMap(({ type, values }) => values.map((value) => `${type} ${value}`));
  const facts = {
    Name: <code>{detail.name}</code>,
    Kind: detail.kind,
    Namespace: detail.owners.join(', '),
    'Host zone': detail.zone,
    'Healthy clusters': clusters.length > 0 && `${healthyClusters.length} of ${clusters.length}`,
    'Reserved for': reservedUntil && <TimeLeft until={reservedUntil} />,
    'Static records': records.length > 0 && <Addresses addresses={recordTexts} />,
    'Names below it that others have': taken.length > 0 && <Capped most={5} items={takenLinks} />,
  };
  return (
    <Section>
      {detail.inNoZone && <p class="notice warn">No host zone holds this name, so it is not served.</p>}
      {clusters.length > 0 && healthyClusters.length === 0 && (
        <p class="notice bad">No cluster is healthy for this name, so an unhealthy one may answer.</p>
      )}
      <Facts facts={facts} />
      {detail.takenIsPartial && <p class="note">Others may have more names below it than are listed.</p>}
    </Section>
  );
}

interface AnswersProps extends Pick<Route, 'parameters'> {
  name: string;
}

function Answers({ name, parameters: { type = 'A', page } }: AnswersProps): VNode {
  const load = usePagedLoad([name, type], page, () => call('answersByHome', { name, type, page }));
  const row = ({ home, status, outcome, summary, answers, chosen }: AnswersByHome['rows'][number]) => [
    home ? <ClusterLink id={home} /> : 'no cluster',
    <StatusBadge status={status} outcome={outcome} />,
    outcome === 'answered' ? <Addresses addresses={answers.map(({ data }) => data)} /> : summary,
    <Capped inline most={4} items={chosen.map((id) => <ClusterLink id={id} />)} />,
    <a href={href('/query', { name, type, cluster: home })}>Explain</a>,
  ];
  const addressWith = (changed: object): string => href(`/names/${name}`, { type, ...changed });
  const choose = (chosen: string): void => go(addressWith({ type: chosen }));
  return (
    <Section
      title="Answer from each cluster"
      aside={<SelectField label="Type" options={typeOptions(type)} value={type} onChange={choose} />}
    >
      <Loaded load={load} what="the answers">
        {(answers) => (
          <>
            <Table titles={['Client in', 'Status', 'Answer', 'Drawn from', 'Why']} rows={answers.rows.map(row)} />
            <PageLinks paged={answers} addressOf={(each) => addressWith({ page: each })} />
          </>
        )}
      </Loaded>
    </Section>
  );
}

async function loadClaims(name: string): Promise<Claimed> {
  const [detail, clusters] = await Promise.all([call('showSharedName', { name }), call('listClusters')]);
  return { detail, clusters };
}

export function NamePage({ name, parameters }: AnswersProps): VNode {
  const load = useLoad([name], () => loadClaims(name));
  const drains = useDrains();
  return (
    <Page title={name}>
      {drains.outlet}
      <Loaded load={load} what="the claims">
        {(claimed) => (
          <>
            <Summary detail={claimed.detail} />
            <Claims {...claimed} drains={drains} />
            <Probes probes={claimed.detail.probes} />
          </>
        )}
      </Loaded>
      {/* The address may hold a short form such as `web.shop`, which only the claims can spell out. */}
      {(load.data || load.error) && <Answers name={load.data?.detail.name ?? name} parameters={parameters} />}
      <Timeline name={name} />
      <LatestEvents name={name} />
    </Page>
  );
}
