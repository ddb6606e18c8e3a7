import type { VNode } from 'preact';
import { MAX_CLUSTERS_PER_SEARCH, type SharedNameSummary } from '../../api/names.ts';
import { pageOf, shortList } from '../../base/lists.ts';
import { MAX_NAME_LENGTH } from '../../dns/name.ts';
import { go, href, type Route, replaceAddress } from '../address-bar.ts';
import { ClusterField, Form, TextField } from '../parts/fields.tsx';
import { Badge, Page, Section, Table } from '../parts/layout.tsx';
import { ClusterLink, NameLink, PageLinks, QueryLink } from '../parts/links.tsx';
import { Loaded } from '../parts/loaded.tsx';
import { type Filter, findServices, findSharedNames, PAGE_SIZE } from '../search.ts';
import { useClientInfo } from '../session.ts';
import { useTyped } from '../use-input.ts';
import { REFRESH_MS, useLoad, usePagedLoad } from '../use-load.ts';

const MOST_OWNERS = 3;

interface ListProps {
  filter: Filter;
  page: number;
  addressOf: (page: number) => string;
}

function pageNumber(text = ''): number {
  return /^[1-9]\d{0,6}$/.test(text) ? Number(text) : 1;
}

/** A larger fleet takes more requests to search, so its lists are refreshed less often. */
function useRefreshMs(): number {
  return REFRESH_MS * Math.max(1, Math.ceil(useClientInfo().clusters.length / MAX_CLUSTERS_PER_SEARCH));
}

function Health({ name }: { name: SharedNameSummary }): VNode {
  const { clusters, healthyClusters: healthy } = name;
  if (name.inNoZone) return <Badge tone="warn">in no host zone</Badge>;
  if (name.static && clusters.length === 0) return <Badge tone="plain">set in the config</Badge>;
  if (name.reservedUntil) return <Badge tone="plain">reserved</Badge>;
  const shortfall = healthy.length === 0 ? 'bad' : 'warn';
  const tone = healthy.length > 0 && healthy.length === clusters.length ? 'good' : shortfall;
  return <Badge tone={tone}>{`${healthy.length} of ${clusters.length} healthy`}</Badge>;
}

function SharedNameList({ filter, page, addressOf }: ListProps): VNode {
  const load = useLoad([filter], () => findSharedNames(filter), useRefreshMs());
  return (
    <Section title="Hostnames and shared names">
      <Loaded load={load} what="the shared names">
        {({ names, isPartial }) => {
          const found = pageOf(names, page, PAGE_SIZE);
          if (found.total === 0) return <p role="status">No hostname or shared name matches.</p>;
          const rows = found.rows.map((each) => [
            <NameLink name={each.name} />,
            each.kind,
            shortList(each.owners, MOST_OWNERS),
            <Health name={each} />,
          ]);
          return (
            <>
              <Table titles={['Name', 'Kind', 'Namespace', 'Clusters']} rows={rows} />
              <PageLinks paged={found} addressOf={addressOf} />
              {isPartial && <p class="notice warn">More names match than were read, so narrow the search.</p>}
            </>
          );
        }}
      </Loaded>
    </Section>
  );
}

function ServiceList({ filter, page, addressOf }: ListProps): VNode {
  const load = usePagedLoad([filter], String(page), () => findServices(filter, page), useRefreshMs());
  return (
    <Section title="Services in each cluster">
      <Loaded load={load} what="the services">
        {(found) => {
          if (found.total === 0) return <p role="status">No service matches.</p>;
          const rows = found.rows.map(({ name, cluster, namespace }) => [
            <QueryLink name={name} />,
            <ClusterLink id={cluster} />,
            namespace,
          ]);
          return (
            <>
              <Table titles={['Name', 'Cluster', 'Namespace']} rows={rows} />
              <PageLinks paged={found} addressOf={addressOf} />
            </>
          );
        }}
      </Loaded>
    </Section>
  );
}

export function ServicesPage({ parameters }: Pick<Route, 'parameters'>): VNode {
  const { search = '', cluster = '' } = parameters;
  const filter = { search, cluster };
  const [typed, setTyped] = useTyped(search, (text) => replaceAddress(href('/services', { search: text, cluster })));
  const listProps = (key: string): ListProps => ({
    filter,
    page: pageNumber(parameters[key]),
    addressOf: (page) => href('/services', { ...parameters, [key]: page > 1 ? page : undefined }),
  });
  return (
    <Page title="Services and names">
      <Section>
        <Form>
          <TextField
            label="Search"
            type="search"
            placeholder="web, shop/web or any DNS name"
            maxLength={MAX_NAME_LENGTH}
            value={typed}
            onChange={setTyped}
          />
          <ClusterField
            label="In cluster"
            none="All"
            value={cluster}
            onChange={(id) => go(href('/services', { search, cluster: id }))}
          />
        </Form>
      </Section>
      <SharedNameList {...listProps('sharedPage')} />
      <ServiceList {...listProps('page')} />
    </Page>
  );
}
