// What a renderer is told. Every part of it comes from the state that all observers share.

export const viewOf = (state, sittings, { still, words }) => ({
  agents: state.agents,
  waiting: state.world.waiting,
  sittings: sittings.map(({ ballot, committee: { text, kind, seats, activation }, shown }) => ({
    ballot,
    ...(text === undefined ? {} : { text }),
    kind,
    seats,
    activation,
    lines: shown,
  })),
  still,
  words,
});
