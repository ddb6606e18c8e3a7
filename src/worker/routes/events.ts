import { eventFilter, eventPage } from '../../api/events.ts';
import { type App, endpoint } from './endpoint.ts';

export function addEventRoutes(app: App): void {
  endpoint(
    app,
    {
      method: 'get',
      path: '/v1/events',
      summary: 'List what has changed, and who changed it',
      role: 'view',
      query: eventFilter,
      result: eventPage,
    },
    (c, { query }) => c.var.registry.listEvents(query),
  );
}
