import type { VNode } from 'preact';
import type { Paged } from '../../base/lists.ts';
import { lastPageOf } from '../../base/lists.ts';
import { isStaticRecord } from '../../fleet/stand-in.ts';
import { go, href } from '../address-bar.ts';
import { useDraft } from '../use-input.ts';
import { Form } from './fields.tsx';

/** A narrow screen may break the name after a dot. The label keeps a screen reader from taking the breaks for spaces. */
function DnsNameLink({ name, to }: { name: string; to: string }): VNode {
  return (
    <a class="name" href={to} aria-label={name}>
      {name.split(/(?<=\.)/).map((label) => [label, <wbr />])}
    </a>
  );
}

export function ClusterLink({ id }: { id: string }): VNode {
  return isStaticRecord(id) ? <span>{id}</span> : <a href={href(`/clusters/${id}`)}>{id}</a>;
}

/** Leads to the page of a shared name: a hostname, a label or a shared service. */
export function NameLink({ name }: { name: string }): VNode {
  return <DnsNameLink name={name} to={href(`/names/${name}`)} />;
}

/** Leads to the answer for any name, as a client whose home is `cluster` would get it. */
export function QueryLink({ name, ...rest }: { name: string; cluster?: string; type?: string }): VNode {
  return <DnsNameLink name={name} to={href('/query', { name, ...rest })} />;
}

interface Props {
  paged: Paged<unknown>;
  /** Gives the address of a page. */
  addressOf: (page: number) => string;
}

/** A link that leads nowhere stays in its place, so that the keyboard's focus is not lost on the last page. */
export function StepLink({ to, children }: { to: string | undefined; children: string }): VNode {
  return (
    <a href={to ?? (location.hash || href('/'))} aria-disabled={to === undefined}>
      {children}
    </a>
  );
}

/** Says which rows of how many are shown, and leads to any other page. */
export function PageLinks({ paged: { page, pageSize, total }, addressOf }: Props): VNode {
  const [first, last] = [(page - 1) * pageSize + 1, Math.min(page * pageSize, total)];
  const [from, to, all] = [first, last, total].map((count) => count.toLocaleString('en'));
  const lastPage = lastPageOf(total, pageSize);
  const [typed, setTyped] = useDraft(String(page));
  return (
    <div class="pager">
      <span class="note" role="status">{`${from} to ${to} of ${all}`}</span>
      {lastPage > 1 && (
        <>
          <Form onSubmit={() => go(addressOf(Number(typed)))}>
            <label>
              Page{' '}
              <input
                type="number"
                required
                min={1}
                max={lastPage}
                value={typed}
                onInput={(event) => setTyped(event.currentTarget.value)}
              />
              {` of ${lastPage}`}
            </label>
          </Form>
          <StepLink to={page > 1 ? addressOf(page - 1) : undefined}>Previous</StepLink>
          <StepLink to={page < lastPage ? addressOf(page + 1) : undefined}>Next</StepLink>
        </>
      )}
    </div>
  );
}
