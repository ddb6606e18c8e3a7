import type { VNode } from 'preact';
import type { Explanation, Step, Verdict } from '../../api/reports.ts';
import { formatDuration } from '../../base/time.ts';
import { canonicalAddress, reverseName, unbracketed } from '../../dns/address.ts';
import { go, href, type Route } from '../address-bar.ts';
import { call } from '../api.ts';
import { Addresses, Capped } from '../parts/capped.tsx';
import { ClusterField, Form, SelectField, TextField } from '../parts/fields.tsx';
import { Badge, Page, Section, Table } from '../parts/layout.tsx';
import { ClusterLink, QueryLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { StatusBadge, typeOptions } from '../parts/status.tsx';
import { useDraft } from '../use-input.ts';
import { refreshNow, useLoad } from '../use-load.ts';

const ROWS_AT_FIRST = 10;

type Question = { name: string; type: string; cluster: string };

function addressIn(name: string): string | undefined {
  return canonicalAddress(unbracketed(name.trim()));
}

function StepItem({ step, question }: { step: Step; question: Question }): VNode {
  const { name, rule, cluster, clusterReason, target, cause, nearNames } = step;
  // The list may be cut short, and a skipped home cluster is the first thing that needs explaining.
  const rank = (verdict: Verdict): number => (verdict.cluster === question.cluster ? 2 : Number(verdict.taken));
  const verdicts = step.candidates.toSorted((a, b) => rank(b) - rank(a));
  const rows = verdicts.map((verdict) => [
    <Badge tone={verdict.taken ? 'good' : 'plain'}>{verdict.taken ? 'chosen' : 'skipped'}</Badge>,
    <ClusterLink id={verdict.cluster} />,
    verdict.service,
    <Addresses addresses={verdict.addresses} total={verdict.addressCount} />,
    verdict.reason,
  ]);
  const titles = ['Verdict', 'Cluster', 'Object', 'Addresses', 'Reason'];
  return (
    <li>
      <code>{name}</code>
      <p class="note">
        {`Rule: ${rule}.`} {cluster && `Cluster: ${cluster}, because ${clusterReason}.`}
      </p>
      {rows.length > 0 && <Table titles={titles} rows={rows} most={ROWS_AT_FIRST} />}
      {target && (
        <p>
          It is a CNAME to <code>{target}</code>.
        </p>
      )}
      {cause && <p>{`Cause: ${cause}.`}</p>}
      {nearNames.length > 0 && (
        <>
          <p>Did you mean one of these?</p>
          <Capped most={ROWS_AT_FIRST} items={nearNames.map((near) => <QueryLink {...question} name={near} />)} />
        </>
      )}
    </li>
  );
}

function Explained({ explanation, question }: { explanation: Explanation; question: Question }): VNode {
  const { name, type, status, outcome, summary, answers, errors, home, location, steps, revisions } = explanation;
  const age = (seconds: number | null): string => (seconds === null ? '-' : `${formatDuration(seconds * 1000)} ago`);
  const records = answers.map((record) => [
    <code>{record.name}</code>,
    record.ttl,
    record.type,
    <code>{record.data}</code>,
  ]);
  const sources = revisions.map((each) => [
    each.source,
    each.revision,
    age(each.ageSeconds),
    age(each.lastContactSeconds),
    each.state ?? '-',
  ]);
  const place = location?.place ? `${location.place.latitude},${location.place.longitude}` : 'none';
  return (
    <>
      <Section title="Answer" aside={<code>{`${name} ${type}`}</code>}>
        <p role="status">
          <StatusBadge status={status} outcome={outcome} /> {summary}
        </p>
        {errors.map(({ code, text }) => (
          <p class="notice warn">{`Extended error ${code}: ${text}`}</p>
        ))}
        {records.length > 0 && <Table titles={['Name', 'TTL', 'Type', 'Data']} rows={records} most={ROWS_AT_FIRST} />}
        <p class="note">
          {`Home cluster: ${home.cluster ?? 'none'}, because ${home.reason}.`}
          {location && ` Client's place: ${place}, because ${location.reason}.`}
        </p>
      </Section>
      <Section title="Steps">
        <ol class="steps">
          {steps.map((step) => (
            <StepItem step={step} question={question} />
          ))}
        </ol>
      </Section>
      {sources.length > 0 && (
        <Section title="Data that was read">
          <Table
            titles={['Read from', 'Revision', 'Changed', 'Last contact', 'State']}
            rows={sources}
            most={ROWS_AT_FIRST}
          />
        </Section>
      )}
    </>
  );
}

function Result({ question }: { question: Question }): VNode {
  const address = addressIn(question.name);
  const asked = address ? { ...question, name: reverseName(address), type: 'PTR' } : question;
  const load = useLoad([asked], () => call('explain', asked));
  return (
    <Loaded load={load} what={`the answer for ${question.name}`}>
      {(explanation) => <Explained explanation={explanation} question={asked} />}
    </Loaded>
  );
}

export function QueryPage({ parameters }: Pick<Route, 'parameters'>): VNode {
  const { name = '', type = 'A', cluster = '' } = parameters;
  const [draftName, setDraftName] = useDraft(name);
  const isAddress = addressIn(draftName) !== undefined;

  function ask(changed: Partial<Question> = {}): void {
    const address = href('/query', { name: draftName.trim(), type, cluster, ...changed });
    if (address === href('/query', { name, type, cluster })) refreshNow();
    else go(address);
  }

  return (
    <Page title="Query">
      <Section>
        <Form onSubmit={() => ask()}>
          <TextField
            label="Name"
            placeholder="web.shop.svc.clusterset.local, or an address"
            required
            value={draftName}
            onChange={setDraftName}
          />
          <SelectField
            label="Type"
            options={isAddress ? ['PTR'] : typeOptions(type)}
            value={isAddress ? 'PTR' : type}
            onChange={(chosen) => ask({ type: chosen })}
          />
          <ClusterField label="Home cluster" none="None" value={cluster} onChange={(id) => ask({ cluster: id })} />
          <button type="submit">Explain</button>
        </Form>
      </Section>
      {name && <Result question={{ name, type, cluster }} />}
    </Page>
  );
}
